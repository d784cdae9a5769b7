"""The ways in which real CMake projects lose a profile, or are harmed by one."""

import shutil

import pytest

from support import vendor
from support.cmake_builds import BUILDCFG, Build, compute, dynamic, failure, run, run_path
from support.cmake_builds import PROJECTS as GEN
from support.guard import Guard, gpu_code, project
from support.parts import program

pytestmark = pytest.mark.parts

KERNEL = "static __global__ void kernel(int *x) { *x = __CUDACC_VER_MAJOR__; }\n"
KERNEL += "void launch() { kernel<<<1, 1>>>(0); }\n"
KERNEL += '#if __CUDACC_VER_MAJOR__ != 12\n#error "another toolkit"\n#endif\n'
NUMBERS = f"add_library(numbers SHARED {GEN}/numbers/numbers.c)\n"
NUMBERS += "target_compile_definitions(numbers PRIVATE HAVE_BLAS)\n"
TOOLS = [("oldest", "Unix Makefiles"), ("newest", "Ninja")]


@pytest.fixture
def other_nvcc_first(monkeypatch):
    monkeypatch.setenv("PATH", f"{vendor.cuda13()}/bin", prepend=":")


def gpu_build(folder, source, cmake="newest", generator="Ninja"):
    build = Build(folder, source, vendor.cmake(cmake), generator)
    return build.gen(cuda_root=vendor.cuda12(), cuda_gpus="A100", cuda_driverless=True)


def mkl_build(folder, source, cmake="newest", generator="Ninja", **keys):
    build = Build(folder, source, vendor.cmake(cmake), generator)
    return build.gen(blas_vendor="mkl", blas_root=vendor.new_mkl(), openmp_runtime="gnu", **keys)


@pytest.mark.parametrize(("cmake", "generator"), TOOLS)
def test_every_way_to_nvcc_gets_the_profiles(tmp_path, other_nvcc_first, cmake, generator):
    child = project(tmp_path / "child", "add_library(k SHARED k.cu)", "CUDA", k_cu=KERNEL)
    nvcc = vendor.cuda13() / "bin/nvcc"
    source = project(
        tmp_path / "source",
        f"""
        set(CMAKE_CUDA_ARCHITECTURES 100 CACHE STRING "" FORCE)
        set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "OWN=launcher env")
        add_library(own SHARED k.cu)
        set_target_properties(own PROPERTIES CUDA_ARCHITECTURES 75 CUDA_SEPARABLE_COMPILATION ON)
        set(k ${{CMAKE_SOURCE_DIR}}/k.cu)
        add_custom_command(OUTPUT b.fatbin COMMAND nvcc -fatbin -arch=sm_75 ${{k}} -o b.fatbin)
        add_custom_command(OUTPUT path.o COMMAND {nvcc} -c -arch=sm_75 ${{k}} -o path.o)
        add_custom_target(custom ALL DEPENDS b.fatbin path.o)
        find_package(CUDA REQUIRED)
        set(CUDA_NVCC_FLAGS -gencode arch=compute_53,code=sm_53)
        cuda_add_library(old SHARED old.cu)
        if(CMAKE_VERSION VERSION_GREATER 3.21)
          include(ExternalProject)
          ExternalProject_Add(child SOURCE_DIR {child} BINARY_DIR child INSTALL_COMMAND ""
            CMAKE_ARGS -DCMAKE_CUDA_ARCHITECTURES=75)
        endif()
        """,
        "CXX CUDA",
        before=f"set(CMAKE_CUDA_COMPILER {nvcc})\nset(CMAKE_CUDA_ARCHITECTURES 120)",
        k_cu=KERNEL,
        old_cu=KERNEL,
    )
    build = gpu_build(tmp_path, source, cmake, generator)
    build.configure()
    output = build.build().stdout
    made = ["libown.so", "b.fatbin", "path.o", "libold.so"]
    for name in made + (["child/libk.so"] if cmake == "newest" else []):
        assert gpu_code(build.tree / name) == ({"80"}, set()), name
    assert "GPU code is built for sm_80, as cuda.gpus says" in output
    assert "warning: the profile" not in output
    build.configure(flags=False)


def test_wrapper_script_and_ccache(tmp_path, other_nvcc_first):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text('#!/bin/sh\nshift\nexec nvcc -x cu -arch=sm_75 "$@"\n')
    wrapper.chmod(0o755)
    commands = f"""
        add_library(wrapped STATIC k.cpp)
        set_property(TARGET wrapped PROPERTY RULE_LAUNCH_COMPILE {wrapper})
        add_library(cached STATIC k.cu)
        set_target_properties(cached PROPERTIES CUDA_ARCHITECTURES 75)"""
    source = project(tmp_path / "source", commands, "CXX CUDA", k_cpp=KERNEL, k_cu=KERNEL)
    for gpu in ("8.0", "8.6"):
        build = Build(tmp_path, source, vendor.cmake(), env={"CCACHE_DIR": tmp_path / "cache"})
        build.gen(cuda_root=vendor.cuda12(), cuda_gpus=gpu)
        build.configure("--fresh", f"-DCMAKE_CUDA_COMPILER_LAUNCHER={program('ccache')}")
        build.build()
        for name in ("libwrapped.a", "libcached.a"):
            assert gpu_code(build.tree / name) == ({gpu.replace(".", "")}, set())
    counts = run("ccache", "--print-stats", env={"CCACHE_DIR": tmp_path / "cache"}).stdout
    assert "\ncache_miss\t2\n" in f"\n{counts}"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_custom_commands_of_the_shell_keep_working(tmp_path, generator):
    source = project(
        tmp_path / "source",
        """
        add_custom_command(OUTPUT a COMMAND cd . COMMAND export A=1 COMMAND B=2 touch a)
        add_custom_target(top ALL DEPENDS a)
        add_subdirectory(sub)""",
    )
    commands = "add_custom_command(OUTPUT b COMMAND if true \\; then touch b \\; fi)"
    project(source / "sub", commands + "\nadd_custom_target(sub ALL DEPENDS b)")
    build = Build(tmp_path, source, generator=generator).gen(cuda_driverless=True)
    build.configure()
    build.build()
    assert (build.tree / "a").exists()
    assert (build.tree / "sub/b").exists()


def test_stubs_outside_the_toolkit_reach_no_run_path(tmp_path):
    stubs = tmp_path / "other/stubs"
    stubs.mkdir(parents=True)
    shutil.copy(vendor.cuda_stubs() / "libcuda.so", stubs / "libcuda.so")
    source = project(tmp_path / "source", "add_subdirectory(sub)")
    commands = f"""
        add_library(inner SHARED {GEN}/driver/inner.c)
        target_link_libraries(inner {stubs}/libcuda.so nvidia-ml)
        set_target_properties(inner PROPERTIES INSTALL_RPATH "/opt/lib;{stubs}")
        install(TARGETS inner DESTINATION lib)"""
    project(source / "sub", commands)
    library = Build(tmp_path, source).gen(cuda_driverless=True).install() / "libinner.so"
    assert run_path(library) == "/opt/lib"
    assert "libcuda.so.1" not in dynamic(library, "NEEDED")


@pytest.mark.parametrize(("cmake", "generator"), TOOLS)
def test_own_search_for_the_other_width_stops_before_any_compile(tmp_path, cmake, generator):
    commands = f"target_link_libraries(numbers {vendor.new_mkl()}/lib/libmkl_intel_ilp64.a)"
    build = mkl_build(tmp_path, project(tmp_path / "source", NUMBERS + commands), cmake, generator)
    build.configure()
    for _ in range(2):
        message = failure(build.build(check=False))
        assert "libmkl_intel_ilp64.a, but that has 64-bit integers, and blas.integers" in message
    assert not list(build.tree.rglob("numbers.c.o"))


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_target_that_is_not_built_stops_nothing_and_unused_promises_are_named(tmp_path, generator):
    commands = """
        add_library(plain SHARED a.c)
        add_library(bench SHARED EXCLUDE_FROM_ALL a.c)
        target_link_libraries(bench openblas)"""
    source = project(tmp_path / "source", commands, a_c="int a;")
    build = mkl_build(tmp_path, source, "newest", generator, cuda_gpus="80")
    build.configure()
    output = build.build().stdout
    assert "sets cuda.gpus, but nothing in this build compiles GPU code" in output
    assert "sets blas.vendor, but nothing in this build links a BLAS" in output
    assert "blas.vendor is mkl" in failure(build.build("--target", "bench", check=False))


def test_own_search_for_intels_layer_and_runtime_gives_right_numbers(tmp_path):
    lib = vendor.new_mkl() / "lib"
    layers = " ".join(f"{lib}/libmkl_{name}.a" for name in ("intel_lp64", "intel_thread", "core"))
    commands = f"""
        find_library(IOMP iomp5 REQUIRED HINTS {lib})
        target_compile_options(numbers PRIVATE -fopenmp)
        target_link_libraries(numbers -Wl,--start-group {layers} -Wl,--end-group ${{IOMP}})"""
    build = mkl_build(tmp_path, project(tmp_path / "source", NUMBERS + commands))
    build.configure()
    assert "OpenMP runtime; MKL 2025.3 (mkl_rt, intel_lp64, gnu_thread)." in build.build().stdout
    result = compute(build.tree / "libnumbers.so")
    assert (result["wrong"], result["runtimes"]) == (0, ["libgomp"])


@pytest.mark.parametrize(
    ("call", "library", "key"),
    [
        ("__kmpc_end_critical", "-liomp5", "openmp.runtime"),
        ("openblas_set_num_threads", "-lblas", "blas.vendor"),
    ],
)
def test_code_that_the_swapped_library_cannot_serve_stops(tmp_path, call, library, key):
    keys = {"blas_vendor": "mkl", "blas_root": vendor.new_mkl(), "openmp_runtime": "gnu"}
    (tmp_path / "a.c").write_text(f"void {call}(void); void use(void) {{ {call}(); }}")
    done = Guard(tmp_path, **keys).shell(f"cc -shared a.c {library} -o a.so", tmp_path, False)
    assert f"a.so calls {call}" in failure(done)
    assert key in failure(done)
    assert not (tmp_path / "a.so").exists()


def test_findblas_and_mkls_own_package_give_one_mkl(tmp_path):
    commands = """
        find_package(BLAS REQUIRED)
        find_package(MKL CONFIG REQUIRED)
        target_link_libraries(numbers MKL::MKL BLAS::BLAS)
        install(TARGETS numbers DESTINATION lib)"""
    build = mkl_build(tmp_path, project(tmp_path / "source", NUMBERS + commands))
    needed = dynamic(build.install() / "libnumbers.so", "NEEDED")
    assert [name for name in needed if "mkl" in name] == ["libmkl_rt.so.2"]
    assert build.errors() == set()


@pytest.mark.parametrize("cmake", vendor.CMAKES)
def test_project_learns_the_width_and_exports_nothing_of_ours(tmp_path, cmake):
    commands = """
        if(NOT DEFINED BLAS_LIBRARIES AND NOT DEFINED BLAS_INCLUDE_DIRS AND BLA_VENDOR MATCHES ilp)
          target_compile_definitions(numbers PRIVATE WIDE)
        endif()
        find_package(BLAS REQUIRED)
        find_package(LAPACK REQUIRED)
        find_package(OpenMP REQUIRED)
        find_library(DRIVER cuda)
        target_link_libraries(numbers PRIVATE ${BLAS_LIBRARIES})
        add_library(archive STATIC a.c)
        target_link_libraries(archive ${LAPACK_LIBRARIES} ${OpenMP_C_LIBRARIES} ${DRIVER})
        install(TARGETS archive EXPORT small DESTINATION lib)
        install(EXPORT small DESTINATION lib)
        enable_language(CXX)
        get_directory_property(options LINK_OPTIONS)
        file(WRITE ${CMAKE_INSTALL_PREFIX}/lib/small.pc "${BLAS_LIBRARIES} ${options}
          ${CMAKE_EXE_LINKER_FLAGS} ${CMAKE_C_FLAGS} ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}")"""
    source = project(tmp_path / "source", NUMBERS + commands, a_c="int a;")
    build = mkl_build(tmp_path, source, cmake, blas_integers=64, cuda_driverless=True)
    lib = build.install()
    assert compute(build.tree / "libnumbers.so")["wrong"] == 0
    exported = (lib / "small.pc").read_text() + (lib / "small.cmake").read_text()
    assert "libmkl_intel_ilp64" in exported
    for ours in (str(build.tree), "buildcfg_", "-Wl,", ".o;"):
        assert ours not in exported


def test_project_that_asks_findblas_for_the_other_width_stops(tmp_path):
    source = project(tmp_path / "source", "set(BLA_VENDOR Intel10_64lp)\nfind_package(BLAS)")
    message = failure(mkl_build(tmp_path, source, blas_integers=64).configure(check=False))
    assert "sets BLA_VENDOR to 'Intel10_64lp'" in message


@pytest.mark.parametrize("in_function", [False, True])
def test_required_search_for_the_other_width_names_the_cause(tmp_path, in_function):
    search = "set(BLA_SIZEOF_INTEGER 4)\nfind_package(BLAS REQUIRED)\n"
    search += "target_link_libraries(numbers BLAS::BLAS)\n"
    if in_function:
        search = f"function(search)\n{search}endfunction()\nsearch()"
    build = Build(tmp_path, project(tmp_path / "source", NUMBERS + search), vendor.cmake())
    build.gen(blas_vendor="openblas", blas_root=vendor.openblas(integers=64), blas_integers=64)
    done = build.configure(check=False)
    assert "blas.integers is 64" in failure(build.build(check=False) if in_function else done)


def test_lapack_goes_with_a_blas_that_has_none(tmp_path):
    lib = tmp_path / "root/lib"
    lib.mkdir(parents=True)
    for name, function in {"flexiblas": "sgemm_", "blis": "sgemm_", "lapack": "cheev_"}.items():
        (lib / "a.c").write_text(f"void {function}(void) {{}}")
        run("cc", "-shared", "a.c", "-o", f"lib{name}.so", cwd=lib)
    commands = 'find_package(LAPACK REQUIRED)\nmessage("<${LAPACK_LIBRARIES}>")'
    source = project(tmp_path / "source", commands)
    for blas, wanted in {"blis": "liblapack.so;", "flexiblas": "libflexiblas.so>"}.items():
        build = Build(tmp_path / blas, source).gen(blas_vendor=blas, blas_root=lib.parent)
        assert f"<{lib}/{wanted}" in build.configure().stdout


def test_oneapi_folder_with_several_releases(tmp_path):
    for release, mkl in {"latest": vendor.new_mkl(), "2020.4": vendor.old_mkl()}.items():
        folder = tmp_path / "oneapi/mkl" / release
        (folder / "lib").mkdir(parents=True)
        (folder / "lib/intel64").symlink_to(mkl / "lib")
        (folder / "include").symlink_to(mkl / "include")
    source = project(tmp_path / "source", 'message("<$ENV{MKLROOT}>")')
    for release in ("latest", "2020.4"):
        env = {"MKLROOT": folder} if release == "2020.4" else {"CFLAGS": "-masm=intel"}
        build = Build(tmp_path / release, source, env=env)
        output = build.gen(blas_vendor="mkl", blas_root=tmp_path / "oneapi").configure().stdout
        assert f"<{folder.parent}/{release}>" in output


def test_verify_during_the_build_of_a_plain_cuda_library(tmp_path):
    source = project(tmp_path / "source", "add_library(k SHARED k.cu)", "CUDA", k_cu=KERNEL)
    build = gpu_build(tmp_path, source)
    build.configure("-DBUILDCFG_VERIFY=ON", f"-DBUILDCFG_EXECUTABLE={BUILDCFG}")
    build.build()
    (record,) = build.tree.glob("CMakeFiles/buildcfg-*/link-commands")
    assert "-lcudart_static" in record.read_text()


def test_children_of_a_superbuild_get_the_libraries_that_it_found(tmp_path):
    commands = "find_package(BLAS REQUIRED)\ntarget_link_libraries(numbers ${BLAS_LIBRARIES})"
    external = project(tmp_path / "external", NUMBERS + commands)
    own_launcher = "set_property(DIRECTORY PROPERTY RULE_LAUNCH_LINK env)\n"
    fetched = project(
        tmp_path / "fetched", own_launcher + NUMBERS + "target_link_libraries(numbers blas)"
    )
    commands = f"""
        include(ExternalProject)
        ExternalProject_Add(external SOURCE_DIR {external} BINARY_DIR external INSTALL_COMMAND "")
        include(FetchContent)
        FetchContent_Declare(fetched SOURCE_DIR {fetched} BINARY_DIR fetched)
        FetchContent_MakeAvailable(fetched)"""
    build = Build(tmp_path, project(tmp_path / "source", commands, "NONE"), vendor.cmake())
    build.gen(blas_vendor="mkl").configure(f"-DCMAKE_PREFIX_PATH={vendor.new_mkl()}")
    build.build()
    for child in ("external", "fetched"):
        assert "libmkl_rt.so.2" in dynamic(build.tree / child / "libnumbers.so", "NEEDED")
