"""The ways into flags.cmake, and what stops a configure."""

import pytest

from support import vendor
from support.cmake_builds import Build, dynamic, failure, run

LAZY = {"cuda_driverless": True}


def is_lazy(build):
    return "libcuda.so.1" not in dynamic(build.prefix / "lib/libinner.so", "NEEDED")


@pytest.mark.parts
@pytest.mark.parametrize("cmake", vendor.CMAKES)
@pytest.mark.parametrize(
    "variable", ["CMAKE_TOOLCHAIN_FILE", "CMAKE_PROJECT_INCLUDE", "INCLUDE_BEFORE", "INCLUDE_AFTER"]
)
def test_other_ways_in(tmp_path, variable, cmake):
    build = Build(tmp_path, "driver", vendor.cmake(cmake)).gen(**LAZY)
    build.install(f"-D{variable}={build.flags}", flags=False)
    assert is_lazy(build)
    assert build.cached("HAVE_CU_INIT") == "1"


def test_configuring_again_changes_nothing(tmp_path):
    build = Build(tmp_path, "driver").gen(**LAZY, openmp_runtime="gnu")
    build.install()
    assert "Warning" not in build.configure(flags=False).stdout
    assert "no work to do" in build.build().stdout


@pytest.mark.parametrize("hook", ["CMAKE_PROJECT_INCLUDE", "CMAKE_PROJECT_INCLUDE_BEFORE"])
@pytest.mark.parametrize("users_first", [True, False])
def test_users_own_project_include_runs_too(tmp_path, hook, users_first):
    own = tmp_path / "own.cmake"
    own.write_text('message("own include")\n')
    build = Build(tmp_path, "driver").gen(**LAZY)
    options = [f"-D{hook}={own}", f"-C{build.flags}"]
    output = build.configure(*options[:: 1 if users_first else -1], flags=False).stdout
    assert output.count("own include") == 1
    build.build("--target", "install")
    assert is_lazy(build)


@pytest.mark.parametrize("option_first", [True, False])
def test_conflicting_option_stops_the_configure(tmp_path, option_first):
    build = Build(tmp_path, "numbers").gen(cuda_nvml="off")
    options = ["-DUSE_NVML=yes", f"-C{build.flags}"][:: 1 if option_first else -1]
    message = failure(build.configure(*options, flags=False, check=False))
    assert "USE_NVML is 'ON', but the profile needs 'OFF'. Drop -DUSE_NVML" in message


def test_option_for_gpus_is_compared_by_gpu_and_not_by_spelling(tmp_path):
    def configure(name, gpus):
        build = Build(tmp_path / name, "numbers").gen(cuda_gpus="A100,H100")
        return build.configure(f"-DCMAKE_CUDA_ARCHITECTURES={gpus}", check=False)

    assert configure("same", "90;80").returncode == 0
    assert "is '80', but the profile needs '80-real;90-real'" in failure(configure("other", "80"))


def test_conflicting_folder_stops_the_configure(tmp_path):
    build = Build(tmp_path, "numbers").gen(cuda_root=tmp_path)
    message = failure(build.configure("-DCUDAToolkit_ROOT=/usr", check=False))
    assert "CUDAToolkit_ROOT is '/usr', but the profile names" in message


@pytest.mark.parts
@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ({"cuda_nvml": "lazy"}, "nvcc cudart nvml"),
        ({"cuda_nvml": "off"}, "nvcc cudart"),
        ({"cuda_version": "none"}, ""),
    ],
)
def test_optional_parts_of_cuda_follow_the_profile(tmp_path, monkeypatch, keys, found):
    monkeypatch.setenv("PATH", f"{vendor.cuda12()}/bin", prepend=":")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(optional CXX)\n"
        "include(CheckLanguage)\ncheck_language(CUDA)\nfind_package(CUDAToolkit)\n"
        'if(CMAKE_CUDA_COMPILER)\nmessage("has nvcc")\nendif()\n'
        'foreach(name cudart nvml)\nif(TARGET CUDA::${name})\nmessage("has ${name}")\nendif()\n'
        "endforeach()\n"
    )
    output = Build(tmp_path, tmp_path, vendor.cmake()).gen(**keys).configure().stdout
    assert [line[4:] for line in output.splitlines() if line.startswith("has ")] == found.split()


def test_agreeing_option_in_another_spelling_is_accepted(tmp_path):
    build = Build(tmp_path, "numbers").gen(cuda_nvml="off")
    build.configure("-DUSE_NVML=0")
    assert build.cached("USE_NVML") == "OFF"


def test_changed_profile_stops_even_a_bare_build(tmp_path):
    build = Build(tmp_path, "driver").gen(**LAZY)
    build.install()
    build.gen(cuda_nvml="link")
    assert "the cache in this build folder is stale" in failure(build.build(check=False))
    (build.tree / "CMakeCache.txt").unlink()
    build.install()
    assert "libcuda.so.1" in dynamic(build.tree / "libinner.so", "NEEDED")


@pytest.mark.parts
def test_old_cmake_that_would_ignore_a_setting_stops(tmp_path):
    build = Build(tmp_path, "numbers", vendor.cmake("oldest")).gen(blas_integers=64)
    assert "Use CMake 3.22 or later" in failure(build.configure(check=False))


def test_another_project_gets_the_standard_variables_and_a_notice(tmp_path):
    for name in ("other", "mxnet"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.16)\nproject({name} C)\n"
            f'message("{name} sees <${{CMAKE_CUDA_ARCHITECTURES}}>")\n'
            + ("add_subdirectory(../mxnet mxnet)\n" if name == "other" else "")
        )
    build = Build(tmp_path, tmp_path / "other").gen(project="mxnet", cuda_gpus="A100")
    output = build.configure().stdout
    assert output.count("made for mxnet@2.0, but the project is other") == 1
    assert "other sees <80-real>" in output
    assert "mxnet sees <OFF>" in output


@pytest.mark.parts
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_awkward_characters_in_every_path(tmp_path, generator):
    folder = tmp_path / "my builds (é), v2 & 'more'"
    build = Build(folder, "numbers", vendor.cmake(), generator)
    # CMake's own -Wl,-rpath cannot carry a comma.
    mkl = tmp_path / "my mkl (é) & 'more'"
    mkl.symlink_to(vendor.old_mkl())
    build.gen(**LAZY, blas_vendor="mkl", blas_root=mkl, openmp_runtime="gnu")
    assert "libmkl_core.so" in dynamic(build.install() / "libnumbers.so", "NEEDED")


def test_build_folder_that_cmake_cannot_carry_is_refused(tmp_path):
    build = Build(tmp_path / "a$b", "numbers").gen(**LAZY)
    assert "cannot carry '$'" in failure(build.configure(check=False))


def test_compiler_for_another_cpu_stops_the_configure(tmp_path):
    other = "x86_64" if "aarch64" in run("cc", "-dumpmachine").stdout else "aarch64"
    build = Build(tmp_path, "numbers").gen(system_arch=other)
    assert "builds for another CPU" in failure(build.configure(check=False))


def test_newer_glibc_gets_a_warning(tmp_path):
    output = Build(tmp_path, "numbers").gen(system_glibc="2.5").configure().stdout
    assert "the compiler links glibc 2." in output
