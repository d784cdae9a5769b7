"""With a 64-bit BLAS, code that may call it with 32-bit integers stops, and right code builds."""

import pytest

from support import vendor
from support.cmake_builds import BUILDCFG, Build, failure, run
from support.guard import Guard, project
from support.parts import program

pytestmark = pytest.mark.parts

OWN = "double ddot_(); double dot(double *x, INT n) { return ddot_(&n, x, &n, x, &n); }\n"
NARROW, WIDE = OWN.replace("INT", "int"), OWN.replace("INT", "long")
STOP = "with no sign of 64-bit integers, but blas.integers is 64"
FORTRAN = "      subroutine s(x)\n      call dscal(1, x, x, 1)\n      end\n"


def openblas():
    return {"blas_vendor": "openblas", "blas_root": vendor.openblas(integers=64)}


def mkl():
    return {"blas_vendor": "mkl", "blas_root": vendor.new_mkl(), "openmp_runtime": "gnu"}


@pytest.fixture(scope="module")
def guards(tmp_path_factory):
    keys = {"openblas": openblas(), "mkl": mkl(), "static": openblas() | {"link_static": "blas"}}
    return {
        name: Guard(tmp_path_factory.mktemp(name), blas_integers=64, **each)
        for name, each in keys.items()
    }


def link(guards, blas, folder, code, steps):
    (folder / "a.c").write_text(code)
    # Debian's headers include this name, but its package lacks the file.
    (folder / "openblas64_config.h").write_text("#include <openblas_config.h>\n")
    library = "-lmkl_intel_ilp64" if blas == "mkl" else "-lopenblas64"
    script = f"export CPATH=. && {steps} -shared -fPIC {library} -o a.so"
    return guards[blas].shell(script, folder, check=False)


@pytest.mark.parametrize(
    ("blas", "steps"),
    [
        ("mkl", "cc a.c"),
        ("mkl", "cc -DMKL_ILP64 -D_FILE_OFFSET_BITS=64 -DHAVE_INT64_T=1 -c a.c && cc a.o"),
        ("openblas", "cc -DBLAS64 -c a.c && cc -c a.c && cc a.o"),
        ("openblas", "cc -DBLAS64=0 -c a.c -o b.o && ar rc b.a b.o && cc -u dot b.a"),
        ("static", "cc -fPIC -c a.c && cc a.o"),
    ],
)
def test_own_prototypes_stop(guards, tmp_path, blas, steps):
    message = failure(link(guards, blas, tmp_path, NARROW, steps))
    for part in ("a.so calls ddot_", STOP, "project's option", "to 32", "waiver of blas-integers"):
        assert part in message
    assert not (tmp_path / "a.so").exists()


@pytest.mark.parametrize("steps", ["cc {} a.c", "cc {} -fPIC -c a.c -o b.o && cc b.o"])
@pytest.mark.parametrize(
    ("blas", "code", "flags"),
    [
        ("mkl", "#include <mkl.h>\nvoid *solve = dgesv_;", ""),
        ("mkl", f"#ifdef MKL_ILP64\n{WIDE}#endif", ""),
        ("mkl", WIDE.replace("ddot_", "ddot_64"), ""),
        ("openblas", "#include <cblas.h>\nvoid *dot = cblas_ddot;", ""),
        ("openblas", "#include <f77blas.h>\nvoid *dot = ddot_;", ""),
        ("openblas", f"#define BLAS_ILP64\n{WIDE}", ""),
        ("openblas", WIDE, "-DUSE_INT64"),
    ],
    ids=["mkl.h", "MKL_ILP64", "suffix", "cblas.h", "f77blas.h", "macro", "flag"],
)
def test_a_sign_of_64_bits_links(guards, tmp_path, blas, code, flags, steps):
    done = link(guards, blas, tmp_path, code, steps.format(flags))
    assert done.returncode == 0, done


def test_a_sign_in_one_file_does_not_cover_another(guards, tmp_path):
    (tmp_path / "b.c").write_text("#include <f77blas.h>\nvoid *other = ddot_;")
    done = link(guards, "openblas", tmp_path, NARROW, "cc -fPIC -c b.c a.c && cc b.o a.o")
    assert "ddot_ (in a.o)" in failure(done)


def test_a_waiver_lets_the_link_through(tmp_path):
    guard = Guard(tmp_path, waive=("blas-integers", "a.so"), blas_integers=64, **openblas())
    assert link({"openblas": guard}, "openblas", tmp_path, WIDE, "cc a.c").returncode == 0


@pytest.mark.parametrize(
    ("generator", "kind", "commands", "stops"),
    [
        ("Ninja", "SHARED", 'message("${BLA_VENDOR}")', True),
        ("Ninja", "STATIC", "", True),
        ("Unix Makefiles", "STATIC", "", True),
        ("Unix Makefiles", "SHARED", "add_compile_definitions(INTERFACE64)", False),
        ("Ninja", "SHARED", "set(BLA_SIZEOF_INTEGER 8)", False),
    ],
)
def test_findblas(tmp_path, generator, kind, commands, stops):
    commands += f"\nfind_package(BLAS)\nadd_library(a {kind} a.c)\n"
    commands += "target_link_libraries(a BLAS::BLAS)"
    source = project(tmp_path / "source", commands, a_c=NARROW if stops else WIDE)
    build = Build(tmp_path, source, vendor.cmake(), generator).gen(blas_integers=64, **openblas())
    build.configure()
    for _ in range(2):
        done = build.build(check=not stops)
        assert not stops or STOP in failure(done)


def test_mkls_header_under_cmake(tmp_path):
    commands = "find_package(BLAS)\nadd_library(a SHARED a.c)\ntarget_link_libraries(a BLAS::BLAS)"
    source = project(tmp_path / "source", commands, a_c="#include <mkl.h>\nvoid *solve = dgesv_;")
    build = Build(tmp_path, source, vendor.cmake(), "Ninja").gen(blas_integers=64, **mkl())
    build.configure()
    build.build()
    assert "UND dgesv_" in run("readelf", "-sW", build.tree / "liba.so").stdout


def test_fortran_needs_its_flag(guards, tmp_path):
    (tmp_path / "a.f").write_text(FORTRAN)
    program("gfortran")
    steps = "gfortran -fPIC -c a.f {} && gfortran a.o"
    assert STOP in failure(link(guards, "openblas", tmp_path, "", steps.format("")))
    done = link(guards, "openblas", tmp_path, "", steps.format("-fdefault-integer-8"))
    assert done.returncode == 0


@pytest.mark.parametrize("project_file", [False, True])
def test_pkg_config_under_run(tmp_path, project_file):
    program("pkg-config")
    (tmp_path / "a.c").write_text(WIDE if project_file else NARROW)
    options = ["--blas=openblas", f"--blas-root={openblas()['blas_root']}", "--blas-integers=64"]
    if project_file:
        options.append("--project=suitesparse")
    script = "cc -fPIC -c a.c && cc -shared a.o $(pkg-config --libs blas) -o a.so"
    done = run(BUILDCFG, "run", *options, "--", "sh", "-c", script, cwd=tmp_path, check=False)
    assert (tmp_path / "a.so").exists() == project_file
    assert project_file or STOP in failure(done)
