"""openmp-runtime and openmp-conflict."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import vendor
from support.elves import compile_to, conda_package, executable, library, runpath, sh, wheel
from support.parts import program
from support.verdicts import Report, verify

pytestmark = pytest.mark.usefixtures("here")

PARALLEL = 'int n; void work(void) { _Pragma("omp parallel") n++; }'


def real_runtime(name):
    compiler = program("clang" if name == "libomp.so.5" else "gcc")
    return Path(sh(compiler, f"-print-file-name={name}").strip()).resolve()


def external(*names):
    return [library(f"link/{name}") for name in names]


def renamed(source, name):
    shutil.copy(source, name)
    sh("patchelf", "--set-soname", name, name)
    return Path(name)


def test_each_compilers_own_runtime():
    gcc = library("libgcc.so", "-fopenmp", source=PARALLEL)
    clang = library("libclang.so", "-fopenmp", source=PARALLEL, compiler="clang")
    for path, own in ((gcc, "gnu"), (clang, "llvm")):
        for promised in ("gnu", "llvm", "intel", "none"):
            errors = verify(path, "--openmp", promised).errors
            assert errors == (set() if promised == own else {"openmp-runtime"})
    assert verify(gcc, clang).errors == {"openmp-conflict"}
    assert verify(library("libnone.so"), "--openmp", "gnu").warnings == {"feature-missing"}


def test_a_static_runtime_is_known_when_stripped():
    source = PARALLEL + "int main(void) { work(); }"
    sh("gcc", "-static", "-s", "-fopenmp", "-o", "app", "-x", "c", "-", input=source)
    assert verify("app", "--openmp", "gnu", "--strict").status == 0
    assert "linked statically" in verify("app", "--openmp", "llvm").says("openmp-runtime")


@pytest.mark.parts
def test_intels_runtime_is_told_from_llvms_whatever_its_name():
    intel = renamed(next(vendor.new_mkl().rglob("libiomp5.so")), "libthreads.so")
    path = library("liba.so", f"./{intel}", runpath("$ORIGIN"))
    assert verify(path, "--openmp", "intel").errors == set()
    assert verify(path, "--openmp", "llvm").errors == {"openmp-runtime"}


def test_two_copies_of_one_runtime_are_a_warning():
    """pytorch/pytorch#149422."""
    copy = renamed(real_runtime("libgomp.so.1"), "libgomp-0123abcd.so.1")
    bundled = library("liba.so", f"./{copy}", runpath("$ORIGIN"))
    report = verify(bundled, library("libb.so", "-lgomp"), "--openmp", "gnu")
    assert (report.errors, report.warnings) == (set(), {"openmp-conflict"})


def test_three_names_for_one_file_are_one_runtime():
    Path("lib").mkdir()
    shutil.copy(real_runtime("libomp.so.5"), "lib/libomp.so")
    for name in ("libgomp.so.1", "libiomp5.so"):
        Path("lib", name).symlink_to("libomp.so")
    needs = external("libgomp.so.1", "libiomp5.so", "libomp.so")
    path = library("lib/liba.so", *needs, runpath("$ORIGIN"))
    assert verify("lib", "--openmp", "llvm", "--strict").status == 0
    alone = conda_package(Path("a-1-0.conda"), {"lib/liba.so": path})
    report = verify(alone, "--openmp", "llvm")
    assert (report.findings, report.unsettled) == ([], {"openmp-runtime"})
    assert verify(alone, "--openmp", "none").errors == {"openmp-runtime"}


def test_what_shares_a_process():
    gnu, intel = external("libgomp.so.1", "libiomp5.so")
    assert verify(executable("bin/a", gnu), executable("bin/b", intel), "--strict").status == 0
    assert verify(library("libboth.so", gnu, intel)).errors == {"openmp-conflict"}
    modules = {
        f"p/{n}.abi3.so": library(f"lib/{n}.so", lib) for n, lib in (("a", gnu), ("b", intel))
    }
    assert verify(wheel("p-1-py3-none-linux_x86_64.whl", modules)).errors == {"openmp-conflict"}
    unrelated = verify("lib")
    assert (unrelated.errors, unrelated.warnings) == (set(), {"openmp-conflict"})
    builds = [
        wheel(f"q-1-cp31{number}-none-linux_x86_64.whl", {"q/a.abi3.so": module})
        for number, module in enumerate(modules.values())
    ]
    assert verify(*builds, "--strict").status == 0


def test_a_runtime_that_nothing_loads_is_no_error():
    members = {"p/liba.so": library("liba.so", "-lgomp"), "p/libiomp5.so": library("libiomp5.so")}
    assert verify(wheel("p-1-py3-none-linux_x86_64.whl", members), "--openmp", "gnu").status == 0


@pytest.mark.parametrize(
    ("needed", "promised", "errors", "warnings"),
    [
        ("libmkl_rt.so libgomp.so.1", "gnu", {"openmp-conflict", "openmp-runtime"}, set()),
        ("libmkl_rt.so.1 libgomp.so.1", "gnu", {"openmp-conflict", "openmp-runtime"}, set()),
        ("libmkl_rt.so.2 libgomp.so.1", "gnu", set(), {"openmp-conflict"}),
        ("libmkl_rt.so.2 libomp.so.5", "llvm", {"openmp-conflict", "openmp-runtime"}, set()),
        ("libmkl_rt.so.2 libiomp5.so", "intel", set(), set()),
        ("libmkl_rt.so.2", "none", {"openmp-runtime"}, set()),
    ],
)
def test_the_runtime_that_mkl_rt_opens_counts(needed, promised, errors, warnings):
    """uxlfoundation/oneDNN#515."""
    report = verify(library("liba.so", *external(*needed.split())), "--openmp", promised)
    assert (report.errors, report.warnings) == (errors, warnings)


@pytest.mark.parts
@pytest.mark.parametrize(
    ("threads", "warnings"), [("pthread", {"openmp-conflict"}), ("serial", set())]
)
def test_openblas_with_its_own_threads_under_openmp(threads, warnings):
    """pytorch/pytorch#52047."""
    blas = next(vendor.openblas(threads).rglob("libopenblas.so.0"))
    path = library("liba.so", "-fopenmp", blas, runpath(blas.parent), source=PARALLEL)
    assert verify(path).warnings == warnings


def test_clangs_code_linked_to_libgomp():
    code = compile_to("a.o", PARALLEL, "-c", "-fPIC", "-fopenmp", compiler="clang")
    assert verify(library("liba.so", code, "-lgomp")).errors == {"openmp-conflict"}


@pytest.mark.parametrize(("first", "status"), [("libomp.so.5", 0), ("libgomp.so.1", 1)])
def test_for_a_user_two_runtimes_are_an_error_in_the_order_that_fails(first, status):
    """A thread of LLVM's runtime asks for its number, which libgomp does not know."""
    source = """int omp_get_thread_num(void);
        int main(void) {
            int sum = 0;
            _Pragma("omp parallel num_threads(2) reduction(+:sum)") sum += omp_get_thread_num();
            return sum != 1;
        }"""
    sh("clang", "-fopenmp", "-c", "-o", "main.o", "-x", "c", "-", input=source)
    runtimes = sorted(["libomp.so.5", "libgomp.so.1"], key=lambda name: name != first)
    paths = list(map(real_runtime, runtimes))
    folders = [f"-Wl,-rpath,{path.parent}" for path in paths]
    sh("gcc", "-o", "app", "main.o", "-Wl,--no-as-needed", *paths, *folders)
    assert subprocess.run(["./app"]).returncode == status
    report = Report("doctor", "app")
    assert (report.status, report.errors | report.warnings) == (status, {"openmp-conflict"})
    assert "openmp-conflict" in verify("app").errors
