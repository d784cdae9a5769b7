"""`verify` passes every artifact under the profile that `inspect` wrote for it."""

import random
from pathlib import Path

import pytest

from buildcfg.facts.symbols import LIBCUDA, NVML
from support.device_code import cuda_object, link
from support.elves import archive, compile_to, library, runpath
from support.verdicts import run, verify

pytestmark = pytest.mark.parts

UNITS = [
    ("12.4", "sass70 sass80 sass90", []),
    ("12.4", "sass80", []),
    ("12.4", "sass60 ptx60", []),
    ("12.4", "sass90a", []),
    ("13.0", "sass80 sass90", ["--compress-mode=size"]),
    ("13.0", "ptx80", []),
]
IMPORTS = {
    LIBCUDA: ["cuInit", "cuGetProcAddress_v2", "cuCtxGetDevice_v2"],
    NVML: ["nvmlDeviceGetComputeRunningProcesses_v2", "nvmlDeviceGetGpuFabricInfo"],
}
EXTERNAL = [
    *("libcudart.so.11.0", "libcudart.so.12", "libcublas.so.13", "libcufft.so.11"),
    *("libopenblas.so.0", "libopenblas64_.so.0", "libblas.so.3", "libgomp.so.1", "libomp.so.5"),
]


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Files that any artifact may hold, and libraries that it may need from outside."""
    folder = tmp_path_factory.mktemp("parts")
    objects = [
        cuda_object(folder / f"unit{number}.o", version, targets, *flags)
        for number, (version, targets, flags) in enumerate(UNITS)
    ]
    files = [link(folder / f"libunit{n}.so", UNITS[n][0], each) for n, each in enumerate(objects)]
    files += [link(folder / f"libmixed{n}.so", "12.4", objects[0], objects[n]) for n in (1, 2, 3)]
    files += [archive(folder / f"libstatic{n}.a", objects[n]) for n in (1, 4)]
    for soname, names in IMPORTS.items():
        driver = library(folder / "link" / soname)
        files += [library(folder / f"lib{name}.so", driver, imports=[name]) for name in names]
    files += [
        library(folder / f"libuser{number}.so", library(folder / "link" / name))
        for number, name in enumerate(EXTERNAL)
    ]
    source = '#include <string>\nstd::string f() { return std::to_string(1) + "a"; }'
    options = {"compiler": "g++", "language": "c++"}
    return [*files, compile_to(folder / "libcxx.so", source, "-shared", "-fPIC", **options)]


def assert_passes_under_its_own_profile(*paths):
    written = run("inspect", *paths, "--format", "toml").stdout
    Path("own.toml").write_text(written)
    # Some faults, such as two OpenMP runtimes, are faults under any profile.
    assert verify(*paths, "--profile", "own.toml").errors <= verify(*paths).errors, written
    return written


@pytest.mark.parametrize("seed", range(25))
def test_random_artifacts(parts, seed, here):
    chooser = random.Random(seed)
    given = chooser.sample(parts, chooser.randint(0, 3))
    shared = [part for part in parts if part.suffix == ".so"]
    needed = [f"-l:{part.name}" for part in chooser.sample(shared, chooser.randint(0, 2))]
    top = library("libtop.so", f"-L{parts[0].parent}", *needed, runpath(parts[0].parent))
    assert_passes_under_its_own_profile(top, *given)


def test_a_dependency_with_fewer_gpus_sets_the_list(parts, here):
    wide, narrow = parts[:2]
    top = library("libtop.so", f"-L{narrow.parent}", f"-l:{narrow.name}", runpath(narrow.parent))
    assert 'gpus = ["80", "86", "89"]' in assert_passes_under_its_own_profile(top, wide)
