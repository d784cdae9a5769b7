"""-DBUILDCFG_VERIFY=ON."""

import re

import pytest

from buildcfg.api.link_lines import prebuilt_link_inputs
from support import vendor
from support.cmake_builds import BUILDCFG, Build, failure, run
from support.parts import conda_prefix

pytestmark = pytest.mark.parts

VERIFY = ("-DBUILDCFG_VERIFY=ON", f"-DBUILDCFG_EXECUTABLE={BUILDCFG}")
TOOLS = [("oldest", "Unix Makefiles"), ("oldest", "Ninja"), ("newest", "Ninja")]


@pytest.mark.parametrize(("cmake", "generator"), TOOLS)
def test_good_build_passes_with_its_own_run_paths(tmp_path, cmake, generator):
    build = Build(tmp_path / "a b", "driver", vendor.cmake(cmake), generator)
    build.gen(cuda_driverless=True).configure(*VERIFY)
    assert "Checking the prebuilt link inputs" in build.build().stdout
    assert "Checking" not in build.build().stdout
    assert (build.tree / "program").exists()
    run(BUILDCFG, "verify", "--profile", build.profile, "--build-tree", build.tree)


@pytest.mark.parametrize(("cmake", "generator"), TOOLS)
def test_bad_link_fails_this_build_and_the_next(tmp_path, cmake, generator):
    build = Build(tmp_path, "driver", vendor.cmake(cmake), generator).gen(cuda_driverless=True)
    # The guard knows a stub by its name.
    (tmp_path / "libdriver.so").symlink_to(vendor.cuda_stubs() / "libcuda.so")
    build.configure(*VERIFY, f"-DDRIVER={tmp_path}/libdriver.so")
    for _ in range(2):
        assert "driver-link" in failure(build.build(check=False))


def nested_project(folder, libraries):
    (folder / "sub").mkdir(parents=True)
    (folder / "sub/user.c").write_text(
        "int ncclGetVersion(int *); int f() { return ncclGetVersion(0); }"
    )
    (folder / "sub/CMakeLists.txt").write_text(
        "add_library(own STATIC user.c)\nadd_library(user SHARED user.c)\n"
        f"target_link_libraries(user own {libraries})\n"
    )
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(nested C)\nadd_subdirectory(sub)\n"
        'set_property(DIRECTORY sub PROPERTY RULE_LAUNCH_LINK "env PROJECTS_OWN=launcher")\n'
    )
    return folder


@pytest.mark.parametrize(("cmake", "generator"), TOOLS[::2])
def test_archive_that_the_real_linker_refuses_fails_before_any_compile(tmp_path, cmake, generator):
    nccl = conda_prefix("nccl=2.7.8.1=h51cf6c1_1", deps=False) / "lib"
    binutils = conda_prefix("binutils_impl_linux-64=2.31.1", deps=False)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ld").symlink_to(next(binutils.glob("bin/*-ld")))
    # The old linker is named after CMake's own trial links, which it could not do.
    source = nested_project(tmp_path / "source", f"-L{nccl} nccl_static")
    build = Build(tmp_path, source, vendor.cmake(cmake), generator).gen()
    build.configure(*VERIFY, f"-DCMAKE_SHARED_LINKER_FLAGS=-B{tmp_path}/bin")
    message = failure(build.build(check=False))
    assert "linker-input" in message
    assert "libnccl_static.a" in message
    assert not list(build.tree.rglob("user.c.o"))


@pytest.mark.parametrize("generator", ["Ninja", "Ninja Multi-Config", "Unix Makefiles"])
def test_link_lines_give_the_prebuilt_files_and_no_others(tmp_path, generator):
    lib = tmp_path / "pre built"
    lib.mkdir()
    (lib / "nccl.c").write_text("int ncclGetVersion(int *version) { return 0; }")
    run("cc", "-fPIC", "-c", "nccl.c", cwd=lib)
    for name in ("path", "name", "unused"):
        run("ar", "qc", f"lib{name}.a", "nccl.o", cwd=lib)
    source = nested_project(tmp_path / "source", f'"{lib}/libpath.a" name m')
    build = Build(tmp_path, source, vendor.cmake(), generator).gen()
    build.configure(*VERIFY, f'-DCMAKE_SHARED_LINKER_FLAGS=-L"{lib}"')
    assert re.search(
        "guard.sh.* verify:\\w+ env PROJECTS_OWN=launcher", build.build("--verbose").stdout
    )
    (record,) = build.tree.glob("CMakeFiles/buildcfg-*/link-commands")
    assert prebuilt_link_inputs(str(record)) == [f"{lib}/libpath.a", f"{lib}/libname.a"]
