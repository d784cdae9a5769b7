"""Published packages, against facts that readelf, nm and cuobjdump gave for them."""

import hashlib
import json
import zipfile
from pathlib import Path

import jsonschema
import pytest

from buildcfg.facts.libraries import stem
from support.parts import conda_file, wheel_file
from support.verdicts import run, verify

pytestmark = pytest.mark.parts

ROOT = Path(__file__).parents[2]
LARGEST_IN_CI = 100_000_000
RECORDS = [
    pytest.param(
        record,
        id=record["file"][:40],
        marks=[pytest.mark.large] if record["size"] > LARGEST_IN_CI else [],
    )
    for record in json.loads((ROOT / "tests/data/corpus.json").read_text())
]

# The faults that these packages really have.
ERRORS = {
    "mxnet_mkl": {"exec-stack", "package-claim"},
    "ctranslate2": {"exec-stack", "unsafe-rpath"},
}
# The CUDA release in each GPU package's name or libraries, and the driver that NVIDIA asks for it.
CUDA = {
    "mxnet_cu112": ("11.2", "450.80.02"),
    "ctranslate2": ("12.2", "535"),
    "faiss_gpu": ("10.0", "410.48"),
    "onnxruntime_gpu": ("12.2", "525"),
    "nvidia_dali_cuda110": ("11.8", "450.80.02"),
    "libucx_cu12": ("12.8", "525"),
    "nccl": ("10.1", "418.39"),
}
# Each library in DALI has its own list of GPUs, and these have the oldest ones in common.
# In faiss, only the static cuBLAS has code for sm_30.
GPUS = {
    "nvidia_dali_cuda110": ["60", "70", "75", "80", "86", "89", "90"],
    "faiss_gpu": ["35", "50", "60", "61", "70", "75"],
}


def package(record):
    path = (wheel_file if record["file"].endswith(".whl") else conda_file)(record["file"])
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    assert digest.hexdigest() == record["sha256"]
    return path


def runtime(record):
    names = {"libgomp": "gnu", "libomp": "llvm"}
    return names[stem(record["openmp"][0])] if record["openmp"] else "none"


@pytest.mark.parametrize("record", RECORDS)
def test_inspect_agrees_with_the_recorded_facts(record):
    result = run("inspect", package(record), "--format", "json")
    data = json.loads(result.stdout)
    jsonschema.validate(data, json.loads((ROOT / "docs/schemas/inspect.json").read_text()))
    files, requires = data["files"], data["requires"]
    linked = [file for file in files if file["kind"] != "archive"]
    imports = {name for file in linked for name in file["driver_imports"]}
    assert (len(linked), len(files) - len(linked)) == (record["elf_count"], record["archives"])
    for fact in ("glibc", "glibcxx", "cxxabi", "sass", "ptx", "driver_needed", "external"):
        assert requires[fact] == record[fact], fact
    assert requires["arch"] == [record["arch"]]
    assert sorted(name for name in imports if "nvml" in name) == record["nvml_imports"]
    assert sum(name.startswith("cu") for name in imports) == record["cu_import_count"]
    assert set(map(stem, requires["driver_opened"])) >= set(map(stem, record["driver_opened"]))
    assert [f["path"] for f in files if f["executable_stack"]] == record["executable_stack"]
    assert requires["blas"] == ([record["blas"]] if record["blas"] else [])
    assert requires["blas_integers"] == (
        [record["blas_integers"]] if record["blas_integers"] else []
    )
    assert requires["openmp"] == ([runtime(record)] if record["openmp"] else [])


@pytest.mark.parametrize("record", RECORDS)
def test_a_profile_from_the_facts_finds_only_real_faults(record, tmp_path):
    name, path = record["file"].split("-")[0], package(record)
    cuda, driver = CUDA.get(name, ("none", None))
    keys = {
        "cuda.version": cuda,
        "cuda.driver": driver,
        "cuda.gpus": ",".join(GPUS.get(name, record["sass"])),
        "cuda.driverless": not record["driver_needed"],
        "blas.vendor": None if record["blas"] == "armpl" else record["blas"] or "none",
        "blas.integers": record["blas_integers"],
        "openmp.runtime": runtime(record),
        "link.linker": "bfd@2.40",
        "system.arch": record["arch"],
        "system.glibc": record["glibc"],
        "system.glibcxx": record["glibcxx"],
    }
    options = [f"--set={key}={value}" for key, value in keys.items() if value]
    assert verify(path, *options).errors == ERRORS.get(name, set())

    own = tmp_path / "own.toml"
    own.write_text(run("inspect", path, "--format", "toml").stdout)
    assert verify(path, "--profile", own).errors == ERRORS.get(name, set())


def test_faiss_is_told_apart_from_its_static_cublas():
    path = wheel_file("faiss_gpu-1.7.2-cp310-cp310-manylinux_2_17_x86_64.manylinux2014_x86_64.whl")
    report = verify(path, "--gpus", "30,70", "--driver", "410.48")
    (found,) = report.findings
    assert (found["evidence"]["gpus"], found["evidence"]["lacking"]) == ([30], 44)


def test_libucx_does_not_load_on_driver_470():
    path = wheel_file("libucx_cu12-1.18.1-py3-none-manylinux_2_28_x86_64.whl")
    assert "nvmlDeviceGetGpuFabricInfo" in verify(path, "--driver", "470").says("driver-symbol")


def test_libmxnet_is_openblas_against_an_mkl_profile(tmp_path):
    path = wheel_file("mxnet_cu112-1.9.1-py3-none-manylinux2014_x86_64.whl")
    with zipfile.ZipFile(path) as packed:
        library = Path(packed.extract("mxnet/libmxnet.so", tmp_path))
    report = verify(library, "--profile", "cu112-driver450")
    library.unlink()
    assert report.errors == {"blas-vendor"}
    assert "uses OpenBLAS (libopenblas.so.0), but the profile says MKL" in report.says(
        "blas-vendor"
    )


@pytest.mark.large
def test_mxnets_gpu_wheels():
    old, new = (
        wheel_file(f"mxnet_cu112-{version}-py3-none-manylinux2014_x86_64.whl")
        for version in ("1.9.1", "2.0.0b1")
    )
    report = verify(old, "--profile", "cu112-driver450")
    assert report.errors == {"blas-vendor"}
    assert "libmxnet.so: uses OpenBLAS" in report.says("blas-vendor")
    changes = json.loads(run("diff", old, new, "--format", "json").stdout)["changes"]
    assert changes[0]["text"] == "now needs libnvidia-ml.so.1 in order to load"
