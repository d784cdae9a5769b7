"""Unpatched XGBoost: configured, and its link line run on a small probe."""

import shutil

import pytest

from support import sources, vendor
from support.cmake_builds import Build, compute
from support.link_lines import commands, files_linked, gpu_code, link_probe, nccl_stand_in

pytestmark = pytest.mark.parts


def xgboost(folder, version="3.2.0", **keys):
    # Its configure writes into the source folder.
    source = shutil.copytree(sources.xgboost(version), folder / "source")
    return Build(folder, source).gen(project=f"xgboost@{version}", **keys)


def test_links_llvms_runtime_alone(tmp_path):
    build = xgboost(tmp_path, cuda_version="none", openmp_runtime="llvm")
    build.configure()
    result = compute(link_probe(build, "xgboost", "-fopenmp"))
    assert (result["wrong"], result["runtimes"]) == (0, ["libomp"])
    assert build.errors() == set()


def test_does_without_openmp(tmp_path):
    build = xgboost(tmp_path, openmp_runtime="none")
    build.configure()
    assert not any("-fopenmp" in line or "omp.so" in line for line in commands(build, "xgboost"))


@pytest.mark.parametrize(
    ("version", "toolkit", "static", "nccl"),
    [
        ("3.2.0", vendor.cuda13, "cudart", "libnccl.so"),
        ("2.0.3", vendor.cuda12, "cudart,nccl", "libnccl_static.a"),
    ],
    ids=["3.2", "2.0"],
)
def test_cuda_build_has_the_gpus_and_the_right_nccl(tmp_path, version, toolkit, static, nccl):
    prefix = nccl_stand_in(tmp_path / "nccl")
    build = xgboost(tmp_path, version, cuda_root=toolkit(), cuda_gpus="8.0,90a", link_static=static)
    build.configure("-DUSE_NCCL=ON", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert gpu_code(build, "xgboost") == {"sm_80", "sm_90a"}
    assert files_linked(build, "xgboost", prefix) == {nccl}
    assert "libcudart_static.a" in files_linked(build, "xgboost", toolkit())
