"""Real nvcc builds, with cuobjdump as the judge of what they hold."""

import re
import sys

import pytest

from support import vendor
from support.cmake_builds import Build, dynamic, failure, run

pytestmark = pytest.mark.parts


def gpu_code(library):
    def targets(option, extension):
        listing = run(vendor.cuobjdump(), option, library, check=False).stdout
        return set(re.findall(rf"sm_(\w+)\.{extension}", listing))

    return targets("--list-elf", "cubin"), targets("--list-ptx", "ptx")


@pytest.mark.parametrize(
    ("cuda", "cmake", "driver", "gpus", "real", "ptx", "static"),
    [
        ("12.4", "newest", "550", "V100,80-virtual,9.0+PTX", "70 90", "80 90", ["cudart"]),
        ("12.4", "oldest", "525", "V100,80-virtual,90a", "70 80 90a", "80", []),
        ("13.0", "newest", "580", "T4,100f-real", "75 100", "", []),
        ("13.0", "oldest", "580", "8.6+PTX", "86", "86", ["cudart"]),
    ],
)
def test_build_holds_exactly_the_code_asked_for(
    tmp_path, cuda, cmake, driver, gpus, real, ptx, static
):
    root = vendor.cuda12() if cuda == "12.4" else vendor.cuda13()
    build = Build(tmp_path, "kernels", vendor.cmake(cmake), env={"CUDAARCHS": "89"}).gen(
        cuda_version=cuda,
        cuda_root=root,
        cuda_driver=driver,
        cuda_gpus=gpus,
        cuda_driverless=True,
        link_static=static,
    )
    library = build.install("-DPOLICIES=ON") / "libkernels.so"
    assert gpu_code(library) == (set(real.split()), set(ptx.split()))
    needed = [name for name in dynamic(library, "NEEDED") if name.startswith("libcuda")]
    assert needed == ([] if static else [f"libcudart.so.{cuda[:2]}"])
    runtime = {"LD_LIBRARY_PATH": root / "lib"}
    run(sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r})", env=runtime)
    assert build.errors() == set()


@pytest.mark.parametrize("toolkit", [vendor.cuda12, vendor.cuda13])
def test_separable_compilation_as_a_toolchain_file(tmp_path, toolkit):
    build = Build(tmp_path, "kernels", vendor.cmake())
    build.gen(
        cuda_root=toolkit(),
        cuda_gpus="A100",
        cuda_driverless=True,
        link_static=["cudart", "libstdc++"],
    )
    options = (f"-DCMAKE_TOOLCHAIN_FILE={build.flags}", "-DSEPARABLE=ON", "-DPOLICIES=ON")
    assert gpu_code(build.install(*options, flags=False) / "libkernels.so") == ({"80"}, set())
    assert build.errors() == set()


def test_file_that_comes_after_project_replaces_cmakes_default_gpu(tmp_path):
    build = Build(
        tmp_path, "kernels", vendor.cmake(), env={"CUDACXX": vendor.cuda12() / "bin/nvcc"}
    )
    build.gen(cuda_version="12.4", cuda_gpus="A100")
    lib = build.install(f"-DCMAKE_PROJECT_INCLUDE={build.flags}", "-DPOLICIES=ON", flags=False)
    assert gpu_code(lib / "libkernels.so") == ({"80"}, set())


@pytest.mark.parametrize("variable", ["CMAKE_CUDA_COMPILER", "CUDAToolkit_ROOT"])
def test_wrong_nvcc_stops_the_configure(tmp_path, variable):
    named = vendor.cuda13() / ("bin/nvcc" if "COMPILER" in variable else "")
    build = Build(tmp_path, "kernels").gen(cuda_version="12.4")
    message = failure(build.configure(f"-D{variable}={named}", check=False))
    assert "is CUDA 13.0, but the profile needs CUDA 12.4" in message


def test_toolkit_too_new_for_the_drivers_stops_the_configure(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{vendor.cuda13()}/bin", prepend=":")
    build = Build(tmp_path, "kernels", vendor.cmake()).gen(cuda_driver="470")
    assert "run only CUDA 11.8 or older" in failure(build.configure(check=False))


def test_gpus_with_no_toolkit_for_the_drivers_stop_even_where_cuda_is_optional(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", f"{vendor.cuda13()}/bin", prepend=":")
    build = Build(tmp_path, "numbers").gen(cuda_driver="470", cuda_gpus="80")
    message = failure(build.configure(check=False))
    assert "found no CUDA 11.8 or older" in message
    assert "nvcc is CUDA" in message


def test_missing_toolkit_stops_the_configure(tmp_path):
    build = Build(tmp_path, "kernels").gen(cuda_version="9.1")
    assert "found no CUDA 9.1" in failure(build.configure(check=False))


def test_host_compiler_that_nvcc_rejects_stops_the_configure(tmp_path):
    future = tmp_path / "g++"
    future.write_text('#!/bin/sh\nexec g++ -U__GNUC__ -D__GNUC__=99 "$@"\n')
    future.chmod(0o755)
    build = Build(tmp_path, "kernels", vendor.cmake(), env={"CUDAHOSTCXX": future})
    message = failure(build.gen(cuda_root=vendor.cuda12()).configure(check=False))
    assert "rejects the host compiler: unsupported GNU version" in message
    assert "-DCMAKE_CUDA_HOST_COMPILER" in message
