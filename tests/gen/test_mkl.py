"""Real MKL, old and new, beside OpenMP, loaded the way Python loads it."""

import pytest

from support import vendor
from support.cmake_builds import Build, compute, dynamic, failure, run
from support.parts import program

pytestmark = pytest.mark.parts

RUNTIMES = {"gnu": ["libgomp"], "intel": ["libiomp5"], "none": []}


def mkl_and_options(age):
    if age == "new":
        return vendor.new_mkl(), []
    return vendor.old_mkl(), [f"-DBUILDCFG_OPENMP_ROOT={vendor.old_intel_openmp()}"]


@pytest.mark.parametrize("order", ["target", "last"])
@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("age", ["old", "new"])
def test_right_numbers_with_one_runtime(tmp_path, age, runtime, order):
    root, options = mkl_and_options(age)
    cmake = vendor.cmake("oldest" if (age == "old") == (order == "last") else "newest")
    build = Build(tmp_path, "numbers", cmake)
    build.gen(blas_vendor="mkl", blas_root=root, openmp_runtime=runtime)
    options = options if runtime == "intel" else []
    library = build.install(f"-DOPENMP={order}", *options) / "libnumbers.so"

    alone = compute(library)
    assert (alone["wrong"], alone["runtimes"]) == (0, RUNTIMES[runtime])
    assert ("libmkl_rt" in alone["blas"]) == (age == "new" and runtime != "intel")
    assert compute(library, preload="libgomp.so.1")["wrong"] == 0
    assert compute(library, env={"MKL_THREADING_LAYER": "INTEL"}) == alone
    assert build.errors() == set()


@pytest.fixture
def findable_mkl(tmp_path):
    """New MKL with the `.so` links that its other packagings have and FindBLAS needs."""
    folder = tmp_path / "mkl/lib"
    folder.mkdir(parents=True)
    for library in (vendor.new_mkl() / "lib").glob("lib*.so*"):
        for name in {library.name, library.name.removesuffix(".2")}:
            (folder / name).symlink_to(library)
    return folder.parent


def test_plain_cmake_gives_wrong_numbers_and_verify_says_so(tmp_path, findable_mkl):
    build = Build(tmp_path, "numbers", vendor.cmake("oldest"))
    build.gen(blas_vendor="mkl", openmp_runtime="gnu")
    plain = ("-DBLA_VENDOR=Intel10_64lp", f"-DCMAKE_PREFIX_PATH={findable_mkl}")
    result = compute(build.install(*plain, flags=False) / "libnumbers.so")
    assert result["wrong"] > 0
    assert result["runtimes"] == ["libgomp", "libiomp5"]
    assert "openmp-conflict" in build.errors()


def test_plain_cmake_dies_on_old_mkl_and_verify_says_so(tmp_path):
    build = Build(tmp_path, "numbers", vendor.cmake())
    build.gen(blas_vendor="mkl", openmp_runtime="none")
    plain = ("-DBLA_VENDOR=Intel10_64lp_seq", f"-DCMAKE_PREFIX_PATH={vendor.old_mkl()}")
    library = build.install(*plain, "-DOPENMP=unused", flags=False) / "libnumbers.so"
    with pytest.raises(AssertionError, match="Cannot load libmkl"):
        compute(library)
    assert "mkl-layers" in build.errors()


@pytest.mark.parametrize("cmake", vendor.CMAKES)
def test_mkl_that_findblas_picks_by_itself_adds_no_runtime(tmp_path, findable_mkl, cmake):
    build = Build(tmp_path, "numbers", vendor.cmake(cmake)).gen(openmp_runtime="gnu")
    result = compute(build.install(f"-DCMAKE_PREFIX_PATH={findable_mkl}") / "libnumbers.so")
    assert (result["wrong"], result["runtimes"]) == (0, ["libgomp"])
    assert "libmkl_core" in result["blas"]
    assert build.errors() == set()


def test_intels_own_cmake_package(tmp_path):
    build = Build(tmp_path, "numbers", vendor.cmake())
    build.gen(blas_vendor="mkl", blas_root=vendor.new_mkl(), openmp_runtime="gnu")
    result = compute(build.install("-DUSE_MKL_CONFIG=ON") / "libnumbers.so")
    assert (result["wrong"], result["runtimes"]) == (0, ["libgomp"])
    assert build.errors() == set()


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_layers_survive_as_needed(tmp_path, linker):
    program(f"ld.{linker}")
    build = Build(tmp_path, "numbers", env={"LDFLAGS": f"-fuse-ld={linker} -Wl,--as-needed"})
    build.gen(blas_vendor="mkl", blas_root=vendor.old_mkl(), openmp_runtime="gnu")
    library = build.install("-DOPENMP=unused") / "libnumbers.so"
    assert {"libmkl_core.so", "libmkl_gnu_thread.so"} < set(dynamic(library, "NEEDED"))
    assert compute(library)["wrong"] == 0
    assert build.errors() == set()


def test_layers_keep_the_libraries_that_cmake_and_gxx_move(tmp_path):
    program("ld.lld")
    (tmp_path / "user.cpp").write_text('extern "C" void ddot_(); void use() { ddot_(); }')
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user CXX)\n"
        "find_package(BLAS)\nfind_package(OpenMP)\nadd_library(user SHARED user.cpp)\n"
        "target_link_libraries(user BLAS::BLAS OpenMP::OpenMP_CXX)\ninstall(TARGETS user)\n"
    )
    build = Build(
        tmp_path, tmp_path, vendor.cmake(), env={"LDFLAGS": "-fuse-ld=lld -Wl,--as-needed"}
    )
    build.gen(blas_vendor="mkl", blas_root=vendor.old_mkl(), openmp_runtime="gnu")
    assert {"libgomp.so.1", "libm.so.6"} < set(dynamic(build.install() / "libuser.so", "NEEDED"))
    assert build.errors() == set()


@pytest.mark.parametrize(("runtime", "integers"), [("gnu", 64), ("intel", 32)])
def test_single_dynamic_library_on_request(tmp_path, runtime, integers):
    build = Build(tmp_path, "numbers").gen(
        blas_vendor="mkl",
        blas_root=vendor.new_mkl(),
        blas_link="single",
        blas_integers=integers,
        openmp_runtime=runtime,
    )
    library = build.install() / "libnumbers.so"
    other = {"MKL_INTERFACE_LAYER": "LP64" if integers == 64 else "ILP64"}
    result = compute(library, env=other)
    assert (result["wrong"], result["runtimes"]) == (0, RUNTIMES[runtime])
    assert "libmkl_rt" in result["blas"]
    assert build.errors() == set()


def test_a_width_that_the_process_has_already_chosen_stops_the_load(tmp_path):
    root = vendor.new_mkl()
    build = Build(tmp_path, "numbers").gen(blas_vendor="mkl", blas_root=root)
    library = build.install() / "libnumbers.so"
    first_user = tmp_path / "first.c"
    first_user.write_text(
        "int MKL_Set_Interface_Layer(int);\n"
        "__attribute__((constructor)) static void wide(void) { MKL_Set_Interface_Layer(1); }\n"
    )
    link = (root / "lib/libmkl_rt.so.2", f"-Wl,-rpath,{root}/lib")
    run("cc", "-shared", "-fPIC", first_user, *link, "-o", tmp_path / "first.so")
    with pytest.raises(AssertionError, match="other integer width"):
        compute(library, preload=tmp_path / "first.so")


def test_single_dynamic_library_of_old_mkl_stops_the_configure(tmp_path):
    build = Build(tmp_path, "numbers").gen(
        blas_vendor="mkl", blas_root=vendor.old_mkl(), blas_link="single", openmp_runtime="gnu"
    )
    assert "MKL 2020.4 can load libiomp5 beside libgomp" in failure(build.configure(check=False))


@pytest.mark.parametrize(
    ("link", "late"), [("auto", "OFF"), ("auto", "ON"), ("single", "OFF")], ids=str
)
def test_gfortran_gets_complex_results(tmp_path, link, late):
    build = Build(tmp_path, "fortran", env={"FC": program("gfortran")})
    build.gen(blas_vendor="mkl", blas_root=vendor.new_mkl(), blas_link=link, openmp_runtime="gnu")
    result = compute(build.install(f"-DENABLE_LATE={late}") / "libcomplex.so")
    assert (result["wrong"], result["runtimes"]) == (0, ["libgomp"])
    assert build.errors() == set()
    build.configure(flags=False)
    assert "no work to do" in build.build().stdout
