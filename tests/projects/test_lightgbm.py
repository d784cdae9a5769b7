"""Unpatched LightGBM, which links OpenMP by a bare -fopenmp."""

import json
import re
import shutil
import sys

import pytest

from support import sources, vendor
from support.cmake_builds import Build, compute, run
from support.link_lines import (
    files_linked,
    gpu_code,
    link_line,
    link_probe,
    nccl_stand_in,
    nvcc_lines,
)

pytestmark = pytest.mark.parts

TRAIN = """
import ctypes as c, json, re, sys
lib, rows = c.CDLL(sys.argv[1]), 1000
x = (c.c_float * rows)(*(row % 10 for row in range(rows)))
y = (c.c_float * rows)(*(value >= 5 for value in x))
data, model, predicted = c.c_void_p(), c.c_void_p(), (c.c_double * rows)()
options = b"objective=binary num_threads=2 verbosity=-1"
assert not lib.LGBM_DatasetCreateFromMat(x, 0, rows, 1, 1, options, None, c.byref(data))
assert not lib.LGBM_DatasetSetField(data, b"label", y, rows, 0)
assert not lib.LGBM_BoosterCreate(data, options, c.byref(model))
for _ in range(20):
    assert not lib.LGBM_BoosterUpdateOneIter(model, c.byref(c.c_int()))
assert not lib.LGBM_BoosterGetPredict(model, 0, c.byref(c.c_int64()), predicted)
runtimes = set(re.findall(r"/(lib(?:gomp|omp|iomp5))\\.", open("/proc/self/maps").read()))
print(json.dumps([sum(round(p) != label for p, label in zip(predicted, y)), sorted(runtimes)]))
"""


def lightgbm(folder, version="4.7.0", **keys):
    build = Build(folder, sources.lightgbm(version), cmake=vendor.cmake())
    return build.gen(project=f"lightgbm@{version}", **keys)


def test_bare_fopenmp_links_llvms_runtime_alone(tmp_path):
    build = lightgbm(tmp_path, cuda_version="none", openmp_runtime="llvm")
    build.configure("-DBUILD_CLI=OFF")
    assert "-fopenmp" in link_line(build, "_lightgbm")
    result = compute(link_probe(build, "_lightgbm", "-fopenmp"))
    assert (result["wrong"], result["runtimes"]) == (0, ["libomp"])
    assert build.errors() == set()


def test_cuda_build_has_the_gpus_and_a_shared_nccl(tmp_path):
    prefix = nccl_stand_in(tmp_path / "nccl")
    build = lightgbm(tmp_path, cuda_root=vendor.cuda12(), cuda_gpus="A100", link_static="cudart")
    build.configure("-DBUILD_CLI=OFF", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert gpu_code(build, "_lightgbm") == {"sm_80"}
    assert files_linked(build, "_lightgbm", prefix) == {"libnccl.so"}


@pytest.mark.large
@pytest.mark.parametrize(
    ("version", "toolkit"),
    [("4.1.0", vendor.cuda12), ("4.5.0", vendor.cuda12), ("4.6.0", vendor.cuda13)],
)
def test_older_releases_get_the_profiles_gpus_in_place_of_their_own(tmp_path, version, toolkit):
    build = lightgbm(tmp_path, version, cuda_root=toolkit(), cuda_gpus="9.0")
    build.cmake = "cmake" if version < "4.4" else build.cmake
    build.configure("-DBUILD_CLI=OFF")
    line = next(line for line in nvcc_lines(build, "lightgbm_objs") if "/cuda_tree.cu " in line)
    kernel = line.partition(" -o ")[2].split()[0]
    build.build("--target", kernel)
    images = run(vendor.cuobjdump(), "--list-elf", build.tree / kernel).stdout
    assert re.findall(r"sm_\w+", images) == ["sm_90"]


@pytest.mark.large
def test_whole_build_trains_on_llvms_runtime_alone(tmp_path):
    # LightGBM writes its library into the source folder.
    build = lightgbm(tmp_path, cuda_version="none", openmp_runtime="llvm")
    build.source = shutil.copytree(build.source, tmp_path / "source")
    lib = build.install("-DBUILD_CLI=OFF")
    assert build.errors() == set()
    trained = run(sys.executable, "-S", "-c", TRAIN, lib / "lib_lightgbm.so").stdout
    assert json.loads(trained.splitlines()[-1]) == [0, ["libomp"]]
