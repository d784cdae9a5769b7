"""A second configure of a build folder applies the profile or stops."""

import os
import shlex

import pytest

from support import vendor
from support.cmake_builds import BUILDCFG, Build, dynamic, failure, run
from support.guard import project
from support.parts import program


def is_lazy(build):
    build.build("--target", "inner")
    return "libcuda.so.1" not in dynamic(build.tree / "libinner.so", "NEEDED")


@pytest.mark.parts
@pytest.mark.parametrize("cmake", vendor.CMAKES)
@pytest.mark.parametrize("way", ["-C", "-DCMAKE_TOOLCHAIN_FILE="])
def test_new_compiler_stops_and_the_same_one_does_not(tmp_path, cmake, way):
    build = Build(tmp_path, "driver", vendor.cmake(cmake)).gen(cuda_driverless=True)
    build.configure(f"{way}{build.flags}", flags=False)
    for options in ([f"-DCMAKE_C_COMPILER={program('clang')}"], []):
        assert "lose the profile" in failure(build.configure(*options, flags=False, check=False))
    build.configure("-DCMAKE_C_COMPILER=cc", flags=False)
    assert is_lazy(build)


@pytest.mark.parts
def test_both_of_the_usual_hooks_may_be_the_users(tmp_path):
    own = tmp_path / "own.cmake"
    own.write_text('message("own include")')
    build = Build(tmp_path, "driver", vendor.cmake()).gen(cuda_driverless=True)
    hooks = [f"-DCMAKE_PROJECT_INCLUDE{end}={own}" for end in ("", "_BEFORE")]
    assert build.configure(*hooks).stdout.count("own include") == 2
    assert is_lazy(build)


@pytest.mark.parts
@pytest.mark.parametrize("second", ["option", "environment", "-C"])
@pytest.mark.parametrize("first", ["-C", "-DCMAKE_TOOLCHAIN_FILE="])
def test_another_profiles_file_stops_and_a_copy_does_not(tmp_path, first, second):
    build = Build(tmp_path, "driver", vendor.cmake()).gen(cuda_driver="550")
    build.configure(f"{first}{build.flags}", flags=False)

    def configure_with(driver):
        flags = Build(tmp_path / driver, "driver").gen(cuda_driver=driver).flags
        options = {"option": [f"-DCMAKE_TOOLCHAIN_FILE={flags}"], "-C": ["-C", flags]}
        build.env = {"CMAKE_TOOLCHAIN_FILE": flags} if second == "environment" else None
        return build.configure(*options.get(second, []), flags=False, check=False)

    assert configure_with("550").returncode == 0
    assert "fresh build folder" in failure(configure_with("535"))


def test_older_driver_is_verified_again(tmp_path):
    code = "int cuGreenCtxCreate(); int use(void) { return cuGreenCtxCreate(); }"
    commands = "add_library(small SHARED a.c)\ntarget_link_libraries(small cuda)"
    build = Build(tmp_path, project(tmp_path / "source", commands, a_c=code))
    build.gen(cuda_driver="550").configure(
        "-DBUILDCFG_VERIFY=1", f"-DBUILDCFG_EXECUTABLE={BUILDCFG}"
    )
    build.build()
    build.gen(cuda_driver="535")
    assert "driver-symbol" in failure(build.build(check=False))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--cuda 11.2 --driver 450.51.05", "CUDA 11.2 needs driver 450.80.02"),
        ("--blas ']=]${x}'", "unknown value ']=]${x}'"),
        ("--no-such-option", "No such option"),
    ],
)
def test_failed_gen_leaves_a_file_that_stops_cmake(tmp_path, options, reason):
    build = Build(tmp_path, "numbers")
    line = f"{shlex.quote(str(BUILDCFG))} gen {options} > flags.cmake"
    failure(run("sh", "-c", line, cwd=tmp_path, check=False))
    assert reason in failure(build.configure(check=False))


def test_gen_replaces_no_input_and_waits_for_no_pipe(tmp_path):
    (tmp_path / "base.toml").write_text('[cuda]\ndriver = "535"\n')
    (tmp_path / "p.toml").write_text('extends = "base.toml"\n')
    os.mkfifo(tmp_path / "pipe")

    def gen(*options):
        command = ("timeout", "20", BUILDCFG, "gen", "--profile", "p.toml", *options)
        return run(*command, cwd=tmp_path, check=False)

    for name in ("p.toml", "base.toml"):
        assert "is an input of this command" in failure(gen("-o", name))
    assert gen("-o", "-").stdout == gen().stdout
    assert "nothing writes to" in failure(gen("--check", "pipe"))
    assert {path.name for path in tmp_path.iterdir()} == {"base.toml", "p.toml", "pipe"}


def test_project_with_a_shipped_file_is_told_of_it(tmp_path):
    source = project(tmp_path / "source", "")
    (source / "CMakeLists.txt").write_text("project(llama.cpp C)")
    assert "--project ggml" in Build(tmp_path, source).gen().configure().stdout
