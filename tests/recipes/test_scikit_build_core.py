"""The scikit-build-core example, built by pip."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from support import vendor
from support.cmake_builds import dynamic, failure, run
from support.parts import pypi_prefix, site_packages

pytestmark = pytest.mark.parts

EXAMPLE = Path(__file__).parents[2] / "examples/scikit-build-core"


def pip_wheel(folder, *options, **env):
    source = shutil.copytree(EXAMPLE, folder / "source")
    backend = site_packages(pypi_prefix("scikit-build-core==1.2.1", "pathspec==1.1.1"))
    pip = (sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-index")
    env |= {"PYTHONPATH": backend}
    return run(*pip, "--wheel-dir", folder / "dist", *options, source, env=env, check=False)


def installed_library(folder, done):
    assert done.returncode == 0, done.stdout
    (wheel,) = folder.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    use = "import vectors; print(vectors.total(range(101)))"
    assert run(sys.executable, "-c", use, cwd=folder / "site").stdout == "5050.0\n"
    return folder / "site/vectors/lib/libvectors.so"


def test_wheel_has_the_gpus_of_cudaarchs_and_loads_with_no_driver(tmp_path):
    done = pip_wheel(tmp_path, CUDAARCHS="80-real;90", CUDA_HOME=vendor.cuda12())
    library = installed_library(tmp_path, done)
    images = run(vendor.cuobjdump(), "--list-elf", library).stdout
    assert set(re.findall(r"sm_\w+", images)) == {"sm_80", "sm_90"}
    # As in CMake, a bare number adds PTX, which serves later GPUs.
    assert re.findall(r"sm_\w+", run(vendor.cuobjdump(), "--list-ptx", library).stdout) == ["sm_90"]
    assert not any(name.startswith("libcuda") for name in dynamic(library, "NEEDED"))


def test_without_cudaarchs_the_builders_toolkit_is_left_alone(tmp_path):
    done = pip_wheel(tmp_path, CUDACXX=vendor.cuda12() / "bin/nvcc")
    library = installed_library(tmp_path, done)
    assert "fatbin" not in run("readelf", "--sections", "--wide", library).stdout
    assert "libgomp.so.1" in dynamic(library, "NEEDED")


def test_a_wheel_that_fails_verify_is_not_delivered(tmp_path):
    assert "exec-stack" in failure(pip_wheel(tmp_path, LDFLAGS="-Wl,-z,execstack"))
    assert not list(tmp_path.glob("dist/*"))
