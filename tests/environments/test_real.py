"""Real environments, whole and broken. The real interpreter says whether each works."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.debian import debian_prefix
from support.environments import conda, copy_of, pip, venv
from support.imitations import commands_in, doctor, failure, first_entry
from support.parts import CACHE, conda_prefix, site_packages
from support.verdicts import verify

pytestmark = [pytest.mark.large, pytest.mark.parts]

SCIENCE = (
    "numpy==2.4.6 scipy==1.17.1 scikit-learn pandas pyarrow==27.0.0 xgboost-cpu lightgbm==4.7.0 "
    "opencv-python-headless onnxruntime numba==0.68.1"
)
MIXED = (
    "jax faiss-cpu PySide6-Essentials h5py pillow matplotlib mpi4py mpich pyzmq av "
    "soundfile shapely"
)
GIS = "python=3.11 scipy scikit-learn r-base gdal pyqt matplotlib pandas libblas=*=*mkl"
SEARCHES = "import faiss, numpy; x = numpy.ones((999, 64), 'f'); faiss.knn(x, x, 1)"
COMPILES = """
import ctypes, torch
nvrtc, program = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void k() {}", b"k", 0, None, None)
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
"""
# What `verify` holds against the makers of some of these wheels.
PACKAGING = {"unsafe-rpath", "exec-stack"}


def science():
    return venv(*SCIENCE.split())


def torch():
    return venv("torch==2.14.1")


def faiss(mkl="2025.3.1"):
    return conda_prefix("python=3.11", "faiss-cpu=1.10.0", "libfaiss=*=cpu_mkl*", f"mkl={mkl}")


def openmm():
    return conda_prefix("python=3.13", "openmm=8.6.0", "ucx=1.22.0")


@pytest.fixture
def scratch():
    """A folder on the cache's disk, where hard links to it can be made."""
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder) / "env"


def assert_is_healthy(environment):
    report = doctor(environment)
    said = [f"{each['severity']} {each['path']}: {each['message']}" for each in report.findings]
    assert report.status == 0, said
    assert len({found["cause"] for found in report.findings}) <= 3, said
    assert verify(environment).errors <= PACKAGING


def assert_comes_first(environment, rule, *words):
    entry = first_entry("doctor", environment)
    assert entry.startswith(f"error[{rule}]"), entry
    assert [word for word in words if word not in entry] == [], entry
    return entry


WORKING = {
    "science": (science, "import sklearn.svm, xgboost, lightgbm, cv2, onnxruntime, numba, pyarrow"),
    "faiss": (faiss, SEARCHES),
    "torch": (torch, COMPILES),
    "openmm": (openmm, "import openmm; openmm.Platform.getPlatformByName('CPU')"),
    "mixed": (lambda: venv(*MIXED.split()), "import jax, faiss, av, h5py, mpi4py.MPI"),
    "gis": (lambda: conda_prefix(*GIS.split()), "import osgeo.gdal, PyQt5.QtCore, sklearn.svm"),
    "cupy": (lambda: venv("cupy-cuda13x[ctk]"), "import cupy; cupy.cuda.cufft"),
    "tensorflow": (lambda: venv("tensorflow-cpu", "mkl==2025.3.0"), "import tensorflow"),
}


@pytest.mark.parametrize("name", WORKING)
def test_an_environment_that_works_has_no_error(name):
    build, code = WORKING[name]
    assert not failure(build() / "bin/python", code)
    assert_is_healthy(build())


def test_one_library_of_bitsandbytes_is_enough(scratch):
    pip(copy_of(torch(), scratch), "install", "bitsandbytes==0.51.0")
    assert not failure(scratch / "bin/python", "import bitsandbytes")
    assert_is_healthy(scratch)


NCCL = ("install", "--no-deps", "nvidia-nccl-cu12==2.21.5")
TORCH_BREAKAGES = {
    "two-owners": ([NCCL], ["libnccl.so.2", "nvidia-nccl-cu12 2.21.5", "nvidia-nccl-cu13 2.30.7"]),
    "gone": (
        [NCCL, ("uninstall", "-y", "nvidia-nccl-cu12")],
        ["libnccl.so.2", "--force-reinstall --no-deps nvidia-nccl-cu13==2.30.7"],
    ),
    "not-installed": (
        [("uninstall", "-y", "nvidia-cusparselt-cu13")],
        ["torch 2.14.1", "nvidia-cusparselt-cu13==0.8.1"],
    ),
    "wrong-version": (
        [("install", "--no-deps", "nvidia-cudnn-cu13==9.13.0.50")],
        ["torch 2.14.1", "nvidia-cudnn-cu13==9.24.0.43", "9.13.0.50"],
    ),
}


@pytest.mark.parametrize("kind", TORCH_BREAKAGES)
def test_torch_is_repaired_by_the_command_that_comes_first(scratch, kind):
    commands, words = TORCH_BREAKAGES[kind]
    code = "import torch; torch.backends.cudnn.version()"
    copy_of(torch(), scratch)
    for command in commands:
        pip(scratch, *command)
    assert failure(scratch / "bin/python", code)
    entry = assert_comes_first(scratch, "package-conflict", *words)
    assert verify(scratch).errors - PACKAGING == {"package-conflict"}
    pip(scratch, *commands_in(entry)[0])
    assert not failure(scratch / "bin/python", code)
    assert not doctor(scratch).errors


def assert_conda_repairs(environment, code):
    conda(environment, *commands_in(doctor(environment).findings[0]["fix"], "conda")[0])
    assert not failure(environment / "bin/python", code)
    assert not doctor(environment).errors


def test_faiss_beside_a_newer_mkl(scratch):
    copy_of(faiss(mkl="2026.1.0"), scratch)
    assert "libmkl" in failure(scratch / "bin/python", SEARCHES)
    words = ("libfaiss 1.10.0", "mkl 2026.1.0", "mkl<2026")
    assert_comes_first(scratch, "unresolved-library", *words)
    report = verify(scratch)
    assert "unresolved-library" in report.errors
    assert "mkl-layers" not in report.warnings
    assert_conda_repairs(scratch, SEARCHES)


@pytest.mark.parametrize("version", ["4.4.0", "3.15.1"])
def test_ctranslate2_without_the_parts_of_cudnn(monkeypatch, version):
    broken = venv(f"ctranslate2=={version}", "setuptools<80")
    [front] = site_packages(broken).glob("ctranslate2.libs/libcudnn*")
    code = f"import ctypes as c; c.CDLL('{front}').cudnnCreate(c.byref(c.c_void_p()))"
    words = (f"ctranslate2 {version}", "libcudnn_ops_infer.so.8", "cuDNN 8", "LD_LIBRARY_PATH")
    assert "libcudnn_ops_infer.so.8" in failure(broken / "bin/python", code)
    assert_comes_first(broken, "unresolved-library", *words)
    assert verify(broken).errors - PACKAGING == {"unresolved-library"}

    cudnn = site_packages(venv("nvidia-cudnn-cu12==8.9.7.29"))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join(map(str, cudnn.glob("nvidia/*/lib"))))
    assert not failure(broken / "bin/python", code)
    assert not doctor(broken).errors


FOR_ANOTHER_TORCH = {
    "torch-harmonics 0.9.0": ("torch_harmonics", "torch::Library::_def(c10::FunctionSchema&&"),
    "autoawq_kernels 0.0.9": ("awq_ext", "c10::detail::torchCheckFail("),
}


@pytest.mark.parametrize("package", FOR_ANOTHER_TORCH)
def test_an_extension_that_was_built_for_another_torch(scratch, monkeypatch, package):
    module, symbol = FOR_ANOTHER_TORCH[package]
    extras = ("numpy", "nvidia-cuda-runtime-cu12")
    pip(copy_of(torch(), scratch), "install", "--no-deps", package.replace(" ", "=="), *extras)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{site_packages(scratch)}/nvidia/cuda_runtime/lib")
    assert "undefined symbol" in failure(scratch / "bin/python", f"import torch, {module}")
    assert_comes_first(scratch, "unresolved-symbol", package, symbol, "torch 2.14.1")


def test_an_extension_that_links_no_blas(scratch, monkeypatch):
    builders = ("setuptools<70", "wheel", "numpy<2", "scipy==1.12.0", "cython", "cffi", "findblas")
    copy_of(venv(*builders), scratch)
    # With this variable, findblas lets the build go on without a BLAS.
    for name, value in {"READTHEDOCS": "True", "CFLAGS": "-O0", "CXXFLAGS": "-O0"}.items():
        monkeypatch.setenv(name, value)
    pip(scratch, "install", "--no-build-isolation", "--no-cache-dir", "--no-deps", "fdasrsf==2.5.8")
    assert "undefined symbol: d" in failure(scratch / "bin/python", "import crbfgs")
    words = ("fdasrsf 2.5.8", "dnrm2_", "links no BLAS", "LD_PRELOAD")
    assert_comes_first(scratch, "unresolved-symbol", *words)

    [blas] = debian_prefix("libblas3").glob("lib/*/blas/libblas.so.3")
    monkeypatch.setenv("LD_PRELOAD", str(blas))
    assert not failure(scratch / "bin/python", "import crbfgs")
    assert not doctor(scratch).errors


def test_an_old_libstdcxx_in_ld_preload(monkeypatch):
    old = conda_prefix("libstdcxx-ng=9.5.0", deps=False) / "lib/libstdc++.so.6"
    assert "not found" in failure(openmm() / "bin/python", "import openmm", LD_PRELOAD=str(old))
    monkeypatch.setenv("LD_PRELOAD", str(old))
    assert_comes_first(openmm(), "symbol-version", "out of LD_PRELOAD")


def test_an_old_libstdcxx_in_the_rpath_of_the_interpreter(scratch):
    old = conda_prefix("libstdcxx-ng=9.5.0", deps=False)
    copy_of(openmm(), scratch)
    for path in [*scratch.glob("lib/libstdc++.so*"), *scratch.glob("conda-meta/libstdcxx-[0-9]*")]:
        path.unlink()
    for path in [*old.glob("lib/libstdc++.so*"), *old.glob("conda-meta/libstdcxx-ng-*")]:
        shutil.copy(path, scratch / path.relative_to(old), follow_symlinks=False)
    assert "not found" in failure(scratch / "bin/python", "import openmm")
    assert_comes_first(scratch, "symbol-version", "libstdcxx-ng 9.5.0")


DELETIONS = {
    "blas": (science, "**/numpy.libs/libscipy_openblas*", "import numpy", "numpy 2.4.6"),
    "ctypes": (science, "**/lib_lightgbm.so", "import lightgbm", "lightgbm 4.7.0"),
    "mkl-kernels": (faiss, "lib/libmkl_[adm][vec][xf3]*.so.2", SEARCHES, "mkl 2025.3.1"),
    "nvrtc": (torch, "**/libnvrtc-builtins.so.*", COMPILES, "nvidia-cuda-nvrtc 13.0.88"),
}


@pytest.mark.parametrize("name", DELETIONS)
def test_a_deleted_library(scratch, name):
    build, pattern, code, package = DELETIONS[name]
    for path in list(copy_of(build(), scratch).glob(pattern)):
        path.unlink()
    assert failure(scratch / "bin/python", code)
    assert_comes_first(scratch, "package-conflict", "is gone", package)
    if build is faiss:
        assert_conda_repairs(scratch, code)


def test_the_removal_of_a_rival_package_takes_the_module_with_it(scratch):
    pip(copy_of(science(), scratch), "install", "--no-deps", "onnxruntime-gpu")
    pip(scratch, "uninstall", "-y", "onnxruntime-gpu")
    code = "import onnxruntime; onnxruntime.InferenceSession"
    assert failure(scratch / "bin/python", code)
    entry = assert_comes_first(scratch, "package-conflict", "is gone", "onnxruntime")
    pip(scratch, *commands_in(entry)[0])
    assert not failure(scratch / "bin/python", code)


def test_a_conda_package_that_was_removed_by_force(scratch):
    [record] = copy_of(faiss(), scratch).glob("conda-meta/mkl-2025*")
    for name in [*json.loads(record.read_text())["files"], record]:
        (scratch / name).unlink()
    assert failure(scratch / "bin/python", SEARCHES)
    assert_comes_first(scratch, "package-conflict", "requires mkl", "not installed")
    assert {each["rule"] for each in doctor(scratch).findings} == {"package-conflict"}
    assert_conda_repairs(scratch, SEARCHES)
