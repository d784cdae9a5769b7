"""The CPU, the stack, and builds that reach the guard through its shims."""

import pytest

from support import vendor
from support.cmake_builds import Build, dynamic, run
from support.guard import Guard, project
from support.parts import program

BASELINE = '#if defined __AVX__ || !defined __SSE4_2__\n#error "not x86-64-v2"\n#endif\n'
DISPATCHED = '#ifndef __AVX2__\n#error "lost its flag"\n#endif\n'
on_x86 = pytest.mark.skipif("x86_64" not in run("cc", "-dumpmachine").stdout, reason="for x86-64")


@on_x86
@pytest.mark.parametrize(
    "for_all",
    [
        'string(APPEND CMAKE_C_FLAGS " -march=haswell -mavx2")',
        "add_compile_options(-mavx2 $<$<COMPILE_LANGUAGE:C>:-march=native>)",
        "add_definitions(-mavx2)",
        "",
    ],
)
def test_flags_for_the_whole_project_go_and_those_for_one_file_stay(tmp_path, for_all):
    commands = f"""{for_all}
        add_library(small STATIC a.c b.c)
        set_source_files_properties(b.c PROPERTIES COMPILE_FLAGS -mavx2)
        add_library(variant STATIC c.c)
        target_compile_options(variant PRIVATE -march=skylake-avx512)"""
    source = project(tmp_path / "source", commands, a_c=BASELINE, b_c=DISPATCHED, c_c=DISPATCHED)
    build = Build(tmp_path, source).gen(system_cpu="x86-64-v2")
    build.configure()
    assert ("because system.cpu is x86-64-v2" in build.build().stdout) == bool(for_all)


@on_x86
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_flag_that_every_target_has_is_for_the_whole_project(tmp_path, generator):
    commands = "add_library(small STATIC a.c)\ntarget_compile_options(small PRIVATE -march=haswell)"
    build = Build(tmp_path, project(tmp_path / "source", commands, a_c=BASELINE), None, generator)
    build.gen(system_cpu="x86-64-v2").configure()
    assert "-march=haswell is left out" in build.build().stdout


def test_cpu_on_aarch64(tmp_path):
    code = "#if defined __ARM_FEATURE_SVE || !defined __ARM_FEATURE_DOTPROD\n#error\n#endif\n"
    commands = "add_compile_options(-march=armv9-a)\nadd_library(small STATIC a.c)"
    source = project(tmp_path / "source", commands, a_c=code)
    build = Build(tmp_path, source, env={"CC": program("aarch64-linux-gnu-gcc")})
    build.gen(system_cpu="neoverse_n1").configure()
    assert "-march=armv9-a is left out" in build.build().stdout


def stack(file):
    return next(line for line in run("readelf", "-lW", file).stdout.split("\n") if "STACK" in line)


@on_x86
def test_stack_is_executable_only_for_code_that_needs_it(tmp_path):
    nested = "int call(int (*f)(void)) { return f(); }\n"
    nested += "int main(int n) { int inner(void) { return n - 1; } return call(inner); }"
    commands = "add_library(plain SHARED a.c b.s)\nadd_executable(nested nested.c b.s)"
    source = project(tmp_path / "s", commands, "C ASM", a_c="int a;", b_s="nop\n", nested_c=nested)
    build = Build(tmp_path, source).gen()
    build.configure()
    build.build()
    assert " RW " in stack(build.tree / "libplain.so")
    run(build.tree / "nested")


@pytest.mark.parts
def test_program_that_is_static_as_a_whole_gets_the_static_blas(tmp_path):
    code = "double ddot_(); int n = 1; double x = 3;\n"
    code += "int main(void) { return ddot_(&n, &x, &n, &x, &n); }"
    (tmp_path / "a.c").write_text(code)
    keys = {"blas_vendor": "blis", "blas_root": vendor.blis("openmp"), "link_static": ["blas"]}
    Guard(tmp_path, **keys).shell("cc -static a.c -lblas", tmp_path)
    assert run(tmp_path / "a.out", check=False).returncode == 9


@pytest.mark.parametrize("compiler", ["cc", "/usr/bin/gcc", "/usr/bin/gcc -fuse-ld=gold"])
def test_compiler_outside_cmake_is_guarded_by_name_or_through_its_linker(tmp_path, compiler):
    (tmp_path / "a.c").write_text("int cuInit(int); int main(void) { return cuInit(0) == 500; }")
    guard = Guard(tmp_path, cuda_driverless=True)
    compiler = compiler.replace("/usr/bin/gcc", program("gcc"))
    guard.shell(f"{compiler} a.c -o a -l:libcuda.so.1 && ./a", tmp_path)
    assert "libcuda.so.1" not in dynamic(tmp_path / "a", "NEEDED")
