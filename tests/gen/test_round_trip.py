"""What gen configures, verify passes and the loader runs: every pair of choices, built for real."""

import itertools

import pytest

from support import vendor
from support.cmake_builds import Build, compute, dynamic, failure, run
from support.parts import program

AXES = {
    "blas": ["openblas", "blis", "mkl"],
    "linkage": ["shared", "static"],
    "integers": [32, 64],
    "openmp": ["gnu", "llvm", "intel", "none"],
    "nvml": ["link", "lazy", "off"],
    "compiler": ["gcc", "clang"],
    "cmake": list(vendor.CMAKES),
    "style": ["target", "last", "flag"],
}
RUNTIMES = {"gnu": ["libgomp"], "llvm": ["libomp"], "intel": ["libiomp5"], "none": []}


def pairs(case):
    return set(itertools.combinations(case.items(), 2))


def can_work(case):
    """The other cases have their own tests below."""
    return (case["compiler"], case["openmp"]) != ("clang", "gnu") and (
        case["openmp"],
        case["style"],
    ) != ("none", "flag")


def all_pairs():
    cases = [dict(zip(AXES, values, strict=True)) for values in itertools.product(*AXES.values())]
    covering = [(case, pairs(case)) for case in filter(can_work, cases)]
    left = set().union(*(covered for _, covered in covering))
    while left:
        case, covered = max(covering, key=lambda entry: len(entry[1] & left))
        left -= covered
        yield pytest.param(case, id="-".join(map(str, case.values())))


def blas_root(case):
    if case["blas"] == "mkl":
        return vendor.new_mkl()
    # A shared OpenMP build is tied to libgomp, but an archive takes any runtime.
    threaded = case["openmp"] == "gnu" or (case["linkage"] == "static" and case["openmp"] != "none")
    return getattr(vendor, case["blas"])("openmp" if threaded else "serial", case["integers"])


@pytest.mark.parts
@pytest.mark.parametrize("case", list(all_pairs()))
def test_round_trip(tmp_path, case):
    env = {"CC": program(case["compiler"])}
    build = Build(tmp_path, "numbers", vendor.cmake(case["cmake"]), env=env).gen(
        cuda_nvml=case["nvml"],
        cuda_driver="535",
        cuda_root=vendor.cuda12(),
        blas_vendor=case["blas"],
        blas_root=blas_root(case),
        blas_integers=case["integers"],
        openmp_runtime=case["openmp"],
        link_static=["blas"] if case["linkage"] == "static" else [],
    )
    intel = [f"-DBUILDCFG_OPENMP_ROOT={vendor.new_mkl()}"] if case["openmp"] == "intel" else []
    build.install(f"-DOPENMP={case['style']}", *intel)
    assert build.errors() == set()

    library = build.tree / "libnumbers.so"
    assert ("libnvidia-ml.so.1" in dynamic(library, "NEEDED")) == (case["nvml"] == "link")
    if case["nvml"] == "link":
        (tmp_path / "libnvidia-ml.so.1").symlink_to(vendor.cuda_stubs() / "libnvidia-ml.so")
    result = compute(library, env={"LD_LIBRARY_PATH": tmp_path})
    assert (result["wrong"], result["runtimes"]) == (0, RUNTIMES[case["openmp"]])
    assert "dgemm_" in run("nm", library).stdout
    assert all(case["blas"] in name for name in result["blas"])
    assert bool(result["blas"]) == (case["linkage"] == "shared")


def test_clang_cannot_use_libgomp(tmp_path):
    build = Build(tmp_path, "numbers", env={"CC": program("clang")}).gen(openmp_runtime="gnu")
    assert "Build with gcc, or use --openmp llvm" in failure(build.configure(check=False))
    # The reason is true: asked for libgomp, clang leaves the parallel region out.
    source = build.source / "numbers.c"
    assembly = run("clang", "-fopenmp=libgomp", "-S", source, "-o", "-").stdout
    assert "wrong_numbers" in assembly
    assert "GOMP_" not in assembly


def test_no_openmp_stops_a_project_that_requires_it(tmp_path):
    build = Build(tmp_path, "numbers").gen(openmp_runtime="none")
    message = failure(build.configure("-DOPENMP=required", check=False))
    assert "because the profile's openmp.runtime is none" in message


def test_no_openmp_fails_a_link_with_the_bare_flag(tmp_path):
    build = Build(tmp_path, "numbers").gen(openmp_runtime="none")
    build.configure("-DOPENMP=flag")
    assert "links -fopenmp, but openmp.runtime is none" in failure(build.build(check=False))


def test_link_to_libomp_is_not_taken_for_intels_runtime(tmp_path):
    (tmp_path / "lib").mkdir()
    libomp = run(program("clang"), "-print-file-name=libomp.so.5").stdout.strip()
    (tmp_path / "lib/libiomp5.so").symlink_to(libomp)
    build = Build(tmp_path, "numbers").gen(openmp_runtime="intel")
    message = failure(build.configure(f"-DBUILDCFG_OPENMP_ROOT={tmp_path}", check=False))
    assert "is only a link to the llvm one" in message


@pytest.mark.parts
@pytest.mark.parametrize(("runtime", "static"), [("llvm", []), ("none", []), ("none", ["blas"])])
def test_blas_that_brings_another_runtime_stops_the_configure(tmp_path, runtime, static):
    build = Build(tmp_path, "numbers").gen(
        blas_vendor="blis",
        blas_root=vendor.blis("openmp"),
        openmp_runtime=runtime,
        link_static=static,
    )
    assert "Name a build of it without OpenMP" in failure(build.configure(check=False))


@pytest.mark.parts
def test_blas_of_the_other_width_stops_the_configure(tmp_path):
    build = Build(tmp_path, "numbers")
    build.gen(blas_vendor="openblas", blas_root=vendor.openblas(), blas_integers=64)
    assert "has 32-bit integers, but the profile needs 64" in failure(build.configure(check=False))


@pytest.mark.parts
def test_generic_blas_is_linked_by_its_common_name(tmp_path):
    variant = next(vendor.blis().glob("lib/*/blis-serial"))
    build = Build(tmp_path, "numbers").gen(blas_vendor="generic", blas_root=variant)
    library = build.install() / "libnumbers.so"
    assert "libblas.so.3" in dynamic(library, "NEEDED")
    assert compute(library)["wrong"] == 0
    assert build.errors() == set()


@pytest.mark.parts
@pytest.mark.parametrize(
    ("blas", "way"),
    [
        ("openblas", "NAME=lapack;blas"),
        ("openblas", "NAME=openblas"),
        ("mkl", "NAME=lapack;blas"),
        ("mkl", "SEARCH=mkl_rt"),
    ],
)
def test_project_that_links_the_blas_by_name(tmp_path, blas, way):
    root = vendor.old_mkl() if blas == "mkl" else vendor.openblas("openmp")
    build = Build(tmp_path, "numbers").gen(blas_vendor=blas, blas_root=root, openmp_runtime="gnu")
    build.install(f"-DBLAS_BY_{way}", f"-DCMAKE_PREFIX_PATH={root}")
    result = compute(build.tree / "libnumbers.so")
    assert (result["wrong"], result["runtimes"]) == (0, ["libgomp"])
    assert {blas in name for name in result["blas"]} == {True}
    assert build.errors() == set()


def test_missing_blas_stops_the_configure(tmp_path):
    build = Build(tmp_path, "numbers").gen(blas_vendor="openblas", blas_root=tmp_path)
    assert f"libopenblas.so was not found under {tmp_path}" in failure(build.configure(check=False))


@pytest.mark.parts
@pytest.mark.parametrize(
    ("runtime", "integers", "chosen"),
    [("gnu", 32, "openblas-openmp"), ("none", 32, "openblas-serial"), ("gnu", 64, "64-openmp")],
)
def test_variant_of_the_blas_suits_the_runtime(tmp_path, runtime, integers, chosen):
    for threads in ("openmp", "serial"):
        for variant in vendor.openblas(threads, integers).glob("lib/*/openblas*"):
            folder = tmp_path / "usr/lib" / variant.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            (folder / variant.name).symlink_to(variant)
    build = Build(tmp_path, "numbers").gen(
        blas_vendor="openblas",
        blas_root=tmp_path / "usr",
        blas_integers=integers,
        openmp_runtime=runtime,
    )
    build.configure()
    assert f"{chosen}/" in build.cached("LAPACK_LIBRARIES")


@pytest.mark.parts
def test_folder_without_a_vendor_steers_the_projects_own_search(tmp_path):
    variant = next(vendor.openblas().glob("lib/*/openblas-serial"))
    build = Build(tmp_path, "numbers").gen(blas_root=variant)
    build.configure()
    assert build.cached("BLAS_openblas_LIBRARY") == str(variant / "libopenblas.so")
