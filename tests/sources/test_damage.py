"""Damage never improves a verdict: a failing file that is cut, zeroed or flipped still fails."""

import io
import random
import shutil
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import buildcfg
from buildcfg.sources.inputs import read_inputs
from support.device_code import cuda_library
from support.elves import (
    archive,
    c_source,
    compile_to,
    conda_package,
    executable,
    library,
    sh,
    wheel,
)

pytestmark = pytest.mark.usefixtures("here")

TOO_NEW = ["cuGetProcAddress_v2"]
WHEEL = "dist/p-1-py3-none-linux_x86_64.whl"


def failing_object(path, *flags, **options):
    return compile_to(path, c_source(["f"], TOO_NEW), "-c", *flags, **options)


def failing_program(path):
    return executable(path, library("stubs/libcuda.so.1", defines=TOO_NEW), imports=TOO_NEW)


def failing_archive():
    Path("dist").mkdir(exist_ok=True)
    members = compile_to("good.o", "int g;", "-c"), failing_object("bad.o")
    return Path(archive("dist/libbad.a", *members))


def members():
    """The program has no telling name, so only its first bytes show what it is."""
    return {"p/a.py": b"pass", "p/good.so": library("good.so"), "p/tool": failing_program("tool")}


FORMATS = {
    "library": lambda: library("dist/bad.so", "-s", imports=TOO_NEW),
    "program": lambda: failing_program("dist/bin/tool"),
    "object": lambda: failing_object("dist/bad.o"),
    "GCC LTO": lambda: failing_object("dist/bad.o", "-flto"),
    "LLVM LTO": lambda: failing_object("dist/bad.o", "-flto", compiler="clang"),
    "archive": failing_archive,
    "wheel": lambda: Path(wheel(WHEEL, members())),
    "conda": lambda: conda_package(Path("dist/p-1-0.conda"), members()),
    "tar.bz2": lambda: conda_package(Path("dist/p-1-0.tar.bz2"), members()),
}


def flipped(content, at, bit):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def zeroed(content, start, end):
    return content[:start] + bytes(end - start) + content[end:]


def guarded_bytes(kind, content):
    """Where a flip can be seen. Elsewhere a loose file has no checksum, and becomes another."""
    if kind in ("library", "program"):
        elf = ELFFile(io.BytesIO(content))
        table = elf.get_section_by_name(".dynamic")
        return [
            *range(elf["e_phoff"] + 56 * elf["e_phnum"]),
            *range(table["sh_offset"], table["sh_offset"] + table["sh_size"]),
            *range(elf["e_shoff"], elf["e_shoff"] + 64 * elf["e_shnum"]),
        ]
    if kind == "archive":
        start = content.index(b"bad.o/")
        return [*range(68), *range(start, start + 60 + 64)]
    return range({"object": 64, "GCC LTO": 64, "LLVM LTO": 12}.get(kind, len(content)))


def assert_none_passes(path, damaged, **keys):
    """The file lies beside a good one, so that dropping it would be a pass."""
    library("dist/libgood.so")
    profile = buildcfg.load_profile(None, keys or {"cuda.driver": "470"})
    assert buildcfg.verify("dist", profile).exit_status() == 1
    for label, content in damaged:
        path.write_bytes(content)
        verdict = buildcfg.verify("dist", profile)
        assert verdict.exit_status(strict=True), label
        # Only a file with nothing left of its start is merely named as not judged.
        assert verdict.exit_status() or not content.startswith(b"\x7fELF"), label


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_never_improves_a_verdict(kind):
    Path("dist").mkdir()
    path = FORMATS[kind]()
    content, rng = path.read_bytes(), random.Random(kind)
    size, guarded = len(content), guarded_bytes(kind, content)

    def damaged():
        for at in [0, 3, 20, *rng.sample(range(9, size), 15)]:
            yield ("cut", at), content[:at]
            yield ("zeroed from", at), zeroed(content, at, size)
        for _ in range(100):
            at, bit = rng.choice(guarded), rng.randrange(8)
            yield ("flipped", at, bit), flipped(content, at, bit)

    assert_none_passes(path, damaged())


@pytest.mark.parametrize("table", [".dynsym", ".dynstr", ".dynamic", ".shstrtab"])
def test_a_zeroed_table(table):
    path = FORMATS["library"]()
    content = path.read_bytes()
    section = ELFFile(io.BytesIO(content)).get_section_by_name(table)
    start = section["sh_offset"]
    assert_none_passes(path, [(table, zeroed(content, start, start + section["sh_size"]))])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_every_bit_of_a_wheels_directory(method):
    path = Path(wheel("p-1-py3-none-linux_x86_64.whl", members(), method))
    content = path.read_bytes()
    for at in range(content.index(b"PK\x01\x02"), len(content)):
        for bit in range(8):
            path.write_bytes(flipped(content, at, bit))
            found = read_inputs([str(path)])
            if not found.unreadable:
                names = [name for name, _ in found.packages[0].files.values()]
                assert names == ["p/good.so", "p/tool"], (at, bit)


@pytest.mark.parts
def test_the_zeroed_end_of_a_library_with_a_static_runtime():
    Path("dist").mkdir()
    path = Path(shutil.copy(cuda_library("liba.so", "12.4", "sass80"), "dist"))
    sh("strip", path)
    content = path.read_bytes()
    tails = [(n, zeroed(content, len(content) - n, len(content))) for n in (40, 512, 4096, 65536)]
    assert_none_passes(path, tails, **{"cuda.driver": "470", "cuda.gpus": "H100"})
