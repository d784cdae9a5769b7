"""The loader that stands in for libcuda and NVML, on both CPUs."""

import re
from types import SimpleNamespace

import pytest

from buildcfg.facts.symbols import LIBCUDA, NVML, driver_symbols
from support import vendor
from support.cmake_builds import BUILDCFG, PROJECTS, Build, dynamic, dynamic_symbols, failure, run
from support.parts import aarch64_root, program

NO_DRIVER = "no NVIDIA driver: {} could not be loaded"
TOOLCHAINS = {
    "gcc": ("gcc", ""),
    "gcc-gold-lto": ("gcc", "-fuse-ld=gold -flto -O2 -fcf-protection"),
    "clang-lld-gc": ("clang", "-fuse-ld=lld -Wl,--gc-sections -Qunused-arguments"),
    "aarch64": ("aarch64-linux-gnu-gcc", "-mbranch-protection=standard"),
}


def old_driver(folder, compiler="cc"):
    folder.mkdir()
    for soname in (LIBCUDA, NVML):
        source = PROJECTS / "calls/old_driver.c"
        run(compiler, "-shared", "-fPIC", source, f"-Wl,-soname,{soname}", "-o", folder / soname)
    return {"LD_LIBRARY_PATH": folder}


def absent_driver(folder):
    """Empty files make the load fail even on a machine that has a driver."""
    folder.mkdir()
    for soname in (LIBCUDA, NVML):
        (folder / soname).touch()
    return {"LD_LIBRARY_PATH": folder}


def cross_options_and_emulator(compiler):
    if not compiler.startswith("aarch64"):
        return [], []
    options = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
    return options, [program("qemu-aarch64"), "-cpu", "max", "-L", aarch64_root()]


def assert_free_of_the_driver(file):
    assert not {LIBCUDA, NVML} & set(dynamic(file, "NEEDED"))
    assert not [name for name in dynamic_symbols(file) if re.match("cu[A-Z]|nvml", name)]


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_calls_reach_the_driver_or_return_its_errors(tmp_path, toolchain):
    compiler, flags = TOOLCHAINS[toolchain]
    build = Build(tmp_path, "calls", env={"CC": program(compiler), "CFLAGS": flags})
    cross, emulator = cross_options_and_emulator(compiler)
    caller = build.gen(cuda_driverless=True).install(*cross) / "caller"
    assert_free_of_the_driver(caller)
    assert (b"cuMemcpyDtoH" in caller.read_bytes()) == ("gc-sections" not in flags)

    driver = old_driver(tmp_path / "driver", compiler)
    assert run(*emulator, caller, "report", env=driver).stdout.splitlines() == [
        "first 0 DRIVER_NAME: driver text",
        "second 0 DRIVER_NAME: driver text",
        "missing 500 DRIVER_NAME: driver text",
        "init 0: driver text",
        "missing 13: driver text",
    ]
    cuda = f"100 CUDA_ERROR_NO_DEVICE: {NO_DRIVER.format(LIBCUDA)}"
    nvml = f"9: {NO_DRIVER.format(NVML)}"
    lines = run(*emulator, caller, "report", env=absent_driver(tmp_path / "none")).stdout
    assert [line.partition(" ")[2] for line in lines.splitlines()] == [cuda] * 3 + [nvml] * 2
    for _ in range(10):
        run(*emulator, caller, "race", env=driver)
    assert build.errors() == set()


HARDENING = {
    "gcc": ("-fcf-protection=full", "-Wl,-z,cet-report=error", "IBT, SHSTK"),
    "aarch64-linux-gnu-gcc": ("-mbranch-protection=standard", "-Wl,-z,force-bti", "BTI"),
}


@pytest.fixture(scope="module", params=HARDENING)
def loading(request, tmp_path_factory):
    """The project `loading`, built once for each CPU, with a way to load its libraries."""
    compiler, folder = request.param, tmp_path_factory.mktemp("loading")
    harden, insist, marks = HARDENING[compiler]
    cross, emulator = cross_options_and_emulator(compiler)
    build = Build(folder, "loading", env={"CC": program(compiler)}).gen(cuda_driverless=True)
    lib = build.install(*cross, f"-DHARDEN={harden}", f"-DINSIST={insist}")
    return SimpleNamespace(
        lib=lib,
        marks=marks,
        driver=old_driver(folder / "driver", compiler),
        no_driver=absent_driver(folder / "none"),
        answers=lambda env, *paths: run(*emulator, lib / "host", *paths, env=env).stdout.split(),
    )


def test_a_constructor_may_join_a_thread_that_calls_the_driver(loading):
    assert loading.answers(loading.driver, loading.lib / "libjoins.so") == ["0"]
    assert loading.answers(loading.no_driver, loading.lib / "libjoins.so") == ["100009"]


def test_a_hardened_target_keeps_its_marks_and_runs(loading):
    library = loading.lib / "libhardened.so"
    assert loading.marks in run("readelf", "--notes", library).stdout
    assert loading.answers(loading.driver, library) == ["0"]
    assert loading.answers(loading.no_driver, library) == ["100009"]


def test_a_driver_that_is_loaded_later_is_found(loading):
    later = [loading.driver["LD_LIBRARY_PATH"] / soname for soname in (LIBCUDA, NVML)]
    answers = loading.answers(loading.no_driver, loading.lib / "libhardened.so", *later)
    assert answers == ["100009", "9", "0"]


def test_a_resolved_call_costs_about_as_much_as_a_plt_call(tmp_path):
    driver = old_driver(tmp_path / "driver")

    def nanoseconds(name, **keys):
        caller = Build(tmp_path / name, "calls").gen(**keys).install() / "caller"
        return min(float(run(caller, "time", env=driver).stdout) for _ in range(3))

    # A lookup on each call would cost a hundred times as much.
    assert nanoseconds("lazy", cuda_driverless=True) < 3 * nanoseconds("plt", cuda_nvml="link")


@pytest.mark.parts
@pytest.mark.parametrize("cmake", vendor.CMAKES)
def test_loader_wins_over_stubs_in_the_packagers_flags(tmp_path, cmake):
    stubs = f"-L{vendor.cuda_stubs()}"
    env = dict.fromkeys(("CFLAGS", "CXXFLAGS", "LDFLAGS"), stubs)
    build = Build(tmp_path, "calls", vendor.cmake(cmake), env=env)
    lib = build.gen(cuda_root=vendor.cuda12(), cuda_driverless=True).install("-DWITH_CXX=ON")
    assert_free_of_the_driver(lib / "caller")
    assert_free_of_the_driver(lib / "liblate.so")


@pytest.mark.parts
@pytest.mark.parametrize("driver", ["CUDA::cuda_driver", "find"])
def test_imported_targets_and_find_library_get_the_loader(tmp_path, driver):
    build = Build(tmp_path, "driver", vendor.cmake())
    build.gen(cuda_version="12.4", cuda_root=vendor.cuda12(), cuda_driverless=True)
    # conda confines every search to its prefixes.
    confined = (
        f"-DCMAKE_FIND_ROOT_PATH={vendor.cuda12()}",
        "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY",
    )
    lib = build.install(f"-DDRIVER={driver}", *confined)
    assert_free_of_the_driver(lib / "libinner.so")
    assert run(lib / "program", env=absent_driver(tmp_path / "none")).stdout == "100009\n"
    assert build.errors() == set()


def test_lazy_nvml_leaves_libcuda_linked(tmp_path):
    build = Build(tmp_path, "driver").gen(cuda_nvml="lazy")
    needed = dynamic(build.install() / "libinner.so", "NEEDED")
    assert LIBCUDA in needed
    assert NVML not in needed
    assert build.errors() == set()


def test_prebuilt_library_that_needs_the_driver_links_and_is_reported(tmp_path):
    prebuilt = Build(tmp_path / "prebuilt", "driver").gen(cuda_nvml="link").install()
    project = tmp_path / "project"
    project.mkdir()
    (project / "main.c").write_text(
        "int inner(), cuInit(); int main() { return inner() + cuInit(0); }"
    )
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(main main.c)\n"
        f"target_link_libraries(main cuda {prebuilt}/libinner.so)\ninstall(TARGETS main)\n"
    )
    build = Build(tmp_path / "user", project).gen(cuda_driverless=True)
    build.install()
    assert "driver-link" in build.errors()


def test_function_newer_than_the_tables_is_reported(tmp_path):
    build = Build(tmp_path, "driver", env={"CFLAGS": "-DcuInit=cuFromTheFuture"})
    build.gen(cuda_driverless=True).configure()
    build.build("--target", "inner")
    assert "cuFromTheFuture" in dynamic_symbols(build.tree / "libinner.so")
    verify = (BUILDCFG, "verify", "--profile", build.profile, "--build-tree", "--strict")
    assert "cuFromTheFuture" in failure(run(*verify, build.tree / "libinner.so", check=False))


@pytest.mark.parts
def test_stub_linked_by_its_full_path_becomes_the_loader(tmp_path):
    build = Build(tmp_path, "driver").gen(cuda_root=vendor.cuda12(), cuda_driverless=True)
    lib = build.install(f"-DDRIVER={vendor.cuda_stubs()}/libcuda.so")
    assert_free_of_the_driver(lib / "libinner.so")


@pytest.mark.parts
@pytest.mark.parametrize("soname", [LIBCUDA, NVML])
def test_loader_has_every_function_of_the_real_stub(soname):
    exported = dynamic_symbols(vendor.cuda_stubs() / soname.removesuffix(".1"))
    functions = {name for name in exported if re.match("cu[A-Z]|nvml[A-Z]", name)}
    assert len(functions) > 300
    assert functions <= set(driver_symbols(soname))
