"""Real environments on a node with NVIDIA's real libraries. Only the kernel's files are made up."""

import shutil

import pytest

from support.debian import nvidia_driver
from support.environments import venv
from support.imitations import failure
from support.parts import site_packages
from support.roots import CUDA, SYSTEM, Root

pytestmark = [pytest.mark.large, pytest.mark.parts]

COMPILES_ITS_HELPER = "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()"


def driver_version():
    return (nvidia_driver() / CUDA).resolve().name.removeprefix("libcuda.so.")


@pytest.fixture
def container(tmp_path):
    """As the container toolkit makes it: no library has its name without a version."""
    root = Root(tmp_path / "root")
    root.system(*(f"lib{name}" for name in ("stdc++.so.6", "gcc_s.so.1", "z.so.1", "dl.so.2")))
    root.system("libpthread.so.0", "librt.so.1", "libutil.so.1")
    for path in nvidia_driver().glob("*.so.*"):
        shutil.copy(path, root / f"{SYSTEM}/{path.name}", follow_symlinks=False)
    return root


def test_an_older_triton_cannot_link_the_driver(container, tmp_path):
    triton = venv("triton==3.4.0")
    container.module(driver_version())
    folder = tmp_path / "driver"
    shutil.copytree(nvidia_driver(), folder, symlinks=True, ignore=shutil.ignore_patterns("*.so"))
    variables = {"LD_LIBRARY_PATH": str(folder), "TRITON_CACHE_DIR": str(tmp_path / "cache")}
    assert "cannot find -lcuda" in failure(triton / "bin/python", COMPILES_ITS_HELPER, **variables)
    first = container.doctor(site_packages(triton), "--features", "compute").findings[0]
    assert (first["path"], first["package"]["name"]) == ("libcuda.so", "triton")
    assert "export LIBRARY_PATH=DIR" in first["fix"]

    (tmp_path / "libcuda.so").symlink_to(folder / CUDA)
    variables["LIBRARY_PATH"] = str(tmp_path)
    assert not failure(triton / "bin/python", COMPILES_ITS_HELPER, **variables)


def test_a_newer_triton_can(container):
    torch = venv("torch==2.14.1")
    report = container.module(driver_version()).doctor(site_packages(torch) / "triton")
    assert "libcuda.so:" not in report.says("host-capability")


def test_libraries_that_are_older_than_the_kernel_module(container):
    cupy = site_packages(venv("cupy-cuda12x[ctk]"))
    assert not container.module(driver_version()).doctor(cupy).errors
    report = container.module("580.65.06").doctor(cupy)
    first = report.findings[0]
    assert (report.errors, first["severity"]) == ({"host-driver"}, "error")
    assert driver_version() in first["message"]
    assert "580.65.06" in first["fix"]
    assert "reboot" not in first["fix"].lower()
