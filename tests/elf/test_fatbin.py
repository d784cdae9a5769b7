"""The device code reader, against cuobjdump."""

import re
from collections import Counter
from pathlib import Path

import pytest

from buildcfg.elf.read import read_file
from buildcfg.facts.tables import parse_version
from support.device_code import cuda_library, cuda_object, gencode, link, newest_tools, nvcc
from support.elves import compile_to, sh
from support.verdicts import verify

pytestmark = pytest.mark.parts


def cuobjdump(path):
    listing = sh(newest_tools() / "cuobjdump", "--all-fatbin", path).replace("\t", "")
    entries = re.findall(
        r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)\ncode version = \[(.*)\]", listing
    )
    return Counter(
        (kind.replace("elf", "sass"), arch, version if kind == "ptx" else "")
        for kind, arch, version in entries
    )


def ours(path):
    images = Counter()
    for unit, count in read_file(str(path)).device_code.units.items():
        for image in unit.images:
            images[image.kind, image.target, ",".join(map(str, image.isa))] += count
    return images


@pytest.mark.parametrize(
    ("version", "targets", "flags", "compression"),
    [
        ("12.4", "sass52 sass90a ptx80", [], {"", "lz4"}),
        ("12.4", "sass70 ptx70", ["-Xfatbin=-compress-all"], {"lz4"}),
        ("13.0", "sass100f sass120a ptx90a", [], {"", "zstd"}),
        ("13.0", "sass90 ptx90", ["--compress-mode=size"], {"zstd"}),
        ("13.0", "sass100", ["--compress-mode=speed", "-Xfatbin=-compress-all"], {"lz4"}),
        ("13.2", "ptx75", ["--compress-mode=none"], {""}),
    ],
)
def test_images_and_toolkit(here, version, targets, flags, compression):
    path = cuda_library("liba.so", version, targets, flags=flags)
    sh("strip", path)
    binary = read_file(path)
    (unit,) = binary.device_code.units
    assert ours(path) == cuobjdump(path)
    assert unit.has_kernels
    assert {image.compression for image in unit.images} == compression
    assert binary.device_code.toolkits == {parse_version(version)}
    assert binary.marks.cudart_version == parse_version(version)


@pytest.mark.parametrize("version", ["12.4", "13.0"])
def test_relocatable_code_counts_in_an_object_and_not_once_linked(here, version):
    cuda_object("a.o", version, "sass80 ptx80", "-rdc=true")
    assert ours("a.o") == cuobjdump("a.o")
    nvcc(version, "-dlink", *gencode("sass80"), "-o", "linked.o", "a.o")
    assert set(ours(link("liba.so", version, "a.o", "linked.o"))) == {("sass", "80", "")}


@pytest.mark.parametrize("version", ["12.4", "13.0"])
def test_the_unit_that_nvcc_adds_when_linking_has_no_kernels(here, version):
    nvcc(version, "-shared", "-o", "liba.so", cuda_object("a.o", version, "sass90"))
    units = read_file("liba.so").device_code.units
    assert {unit.images[0].sm == 90 for unit in units if unit.has_kernels} == {True}
    assert len(units) == 2
    assert verify("liba.so", "--gpus", "90").status == 0
    assert verify("liba.so", "--gpus", "75").errors == {"gpu-coverage"}


def test_groups(here):
    tools = newest_tools()
    Path("k.ptx").write_text(
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }"
    )
    images = []
    for sm in ("80", "86", "90a", "100f"):
        sh(tools / "ptxas", f"-arch=sm_{sm}", "k.ptx", "-o", f"{sm}.cubin")
        images.append(f"--image3=kind=elf,sm={sm},file={sm}.cubin")
    sh(tools / "fatbinary", "--create=k.fatbin", "--concat", "--compress-all", "-64", *images)
    compile_to("k.o", '.section .nv_fatbin,"a"\n.incbin "k.fatbin"\n', "-c", language="assembler")
    (unit,) = read_file("k.o").device_code.units
    assert any(image.grouped for image in unit.images)
    assert ours("k.o") == cuobjdump("k.fatbin")
    assert "gpu-coverage" in verify("k.o", "--gpus", "86", "--driver", "580").unsettled
