"""Both conda recipes, built by rattler-build: buildcfg's own, and then the example with it."""

import re
from pathlib import Path

import pytest
from rattler.package_streaming import extract

from support import vendor
from support.cmake_builds import dynamic, run
from support.parts import conda_prefix

pytestmark = [pytest.mark.parts, pytest.mark.large]

ROOT = Path(__file__).parents[2]


def test_each_variant_gets_its_blas_and_gpus(tmp_path):
    rattler = conda_prefix("rattler-build=0.63.0", "patchelf") / "bin/rattler-build"
    for recipe in ("packaging/conda", "examples/conda"):
        options = ("--channel", "conda-forge", "--output-dir", tmp_path / "output")
        log = run(rattler, "build", "--recipe", ROOT / recipe, *options).stdout
    assert log.count("PASSED") == 4
    assert "Warning (author)" not in log

    variants = set()
    for package in tmp_path.glob("output/linux-64/vectors-*.conda"):
        files = tmp_path / package.stem
        extract(package, files)
        library = files / "lib/libvectors.so"
        needed = " ".join(dynamic(library, "NEEDED"))
        assert re.findall(r"lib(?:gomp|omp|iomp5)", needed) == ["libomp"]
        (blas,) = set(re.findall("mkl|openblas", needed))
        images = run(vendor.cuobjdump(), "--list-elf", library, check=False).stdout
        variants.add((blas, "sm_80" in images))
    assert variants == {(blas, cuda) for blas in ("mkl", "openblas") for cuda in (True, False)}
