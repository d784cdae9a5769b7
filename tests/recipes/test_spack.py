"""The Spack example, on a stand-in for Spack's API, with real compilers and libraries."""

import re
from pathlib import Path

import pytest

from support import vendor
from support.cmake_builds import BUILDCFG, dynamic, run, run_path
from support.spack_stand_in import Spec, load_recipe

pytestmark = pytest.mark.parts

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE = EXAMPLES / "scikit-build-core/native"


def vectors(folder, blas, toolkit=None, openmp=True, compiler="gcc", **variants):
    dependencies = {
        "blas": blas,
        "c": Spec(compiler, "/usr"),
        "py-buildcfg": Spec("py-buildcfg", BUILDCFG.parents[1]),
    } | ({"cuda": toolkit} if toolkit else {})
    names, directives = load_recipe(EXAMPLES / "spack/package.py")
    defaults = {
        name[0]: options["default"] for kind, name, options in directives if kind == "variant"
    }
    variants = defaults | variants | {"cuda": bool(toolkit), "openmp": openmp}
    spec = Spec("vectors", folder / "prefix", dependencies=dependencies, **variants)
    return names["Vectors"](spec, folder)


def test_cuda_and_mkl_come_from_the_spec(tmp_path):
    # oneAPI's layout, in which MKL lies two folders below the package's prefix.
    (tmp_path / "oneapi/mkl").mkdir(parents=True)
    (tmp_path / "oneapi/mkl/latest").symlink_to(vendor.new_mkl())
    mkl, cuda = (
        Spec("intel-oneapi-mkl", tmp_path / "oneapi"),
        Spec("cuda", vendor.cuda12(), "12.4.1"),
    )
    vectors(tmp_path, mkl, cuda, cuda_arch=("80", "90a"), driver="535").do_install(SOURCE)

    library = tmp_path / "prefix/lib/libvectors.so"
    images = run(vendor.cuobjdump(), "--list-elf", library).stdout
    assert set(re.findall(r"sm_\w+", images)) == {"sm_80", "sm_90a"}
    assert {"libmkl_rt.so.2", "libgomp.so.1"} <= set(dynamic(library, "NEEDED"))
    assert "stubs" not in run_path(library)


def test_cpu_build_without_openmp(tmp_path):
    vectors(tmp_path, Spec("openblas", vendor.openblas()), openmp=False).do_install(SOURCE)
    needed = dynamic(tmp_path / "prefix/lib/libvectors.so", "NEEDED")
    assert [name for name in needed if name != "libc.so.6"] == ["libopenblas.so.0"]


def test_a_toolkit_too_new_for_the_driver_stops_before_cmake(tmp_path):
    blas, cuda = Spec("openblas", "/unused"), Spec("cuda", "/unused", "13.0.2")
    with pytest.raises(AssertionError, match="toolkit-driver"):
        vectors(tmp_path, blas, cuda, cuda_arch=("80",), driver="535").do_install(SOURCE)
    assert not (tmp_path / "spack-build").exists()


@pytest.mark.parametrize(
    ("provider", "compiler", "toolkit"),
    [
        ("nvpl-blas", "gcc", "13.0.2"),
        ("armpl-gcc", "aocc", "12.4.1"),
        ("cray-libsci", "cce", "11.8.0"),
        ("nvhpc", "nvhpc", "12.9.1"),
    ],
)
def test_spacks_names_and_the_default_driver_are_accepted(tmp_path, provider, compiler, toolkit):
    blas, cuda = Spec(provider, "/unused"), Spec("cuda", "/unused", toolkit)
    package = vectors(tmp_path, blas, cuda, compiler=compiler, cuda_arch=("80",))
    package.generate_flags()
    assert toolkit.rpartition(".")[0] in Path(package.flags_file).read_text()


def test_a_bad_build_fails_the_install(tmp_path):
    package = vectors(tmp_path, Spec("openblas", vendor.openblas()))
    with pytest.raises(AssertionError, match="exec-stack"):
        package.do_install(SOURCE, "-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-z,execstack")
