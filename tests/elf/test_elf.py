"""The bulk readers, against pyelftools and readelf."""

import json
import os
import re
import struct
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from buildcfg.elf.read import read_file
from buildcfg.elf.symbols import symbol_key
from support.elves import archive, c_source, compile_to, executable, library, rpath, runpath, sh
from support.packages import nccl_prefix


def system_library(name):
    return sh("gcc", f"-print-file-name={name}").strip()


def oracle(path):
    with open(path, "rb") as file:
        elf = ELFFile(file)
        needs = {
            entry["vna_other"]: (need.name, entry.name)
            for section in elf.iter_sections("SHT_GNU_verneed")
            for need, entries in section.iter_versions()
            for entry in entries
        }
        versions = next(elf.iter_sections("SHT_GNU_versym"), None)
        imports, exports = set(), set()
        for number, symbol in enumerate(elf.get_section_by_name(".dynsym").iter_symbols()):
            binding = symbol["st_info"]["bind"]
            if symbol["st_shndx"] != "SHN_UNDEF" and binding != "STB_LOCAL":
                exports.add(symbol_key(symbol.name))
            elif binding == "STB_GLOBAL":
                index = versions.get_symbol(number)["ndx"] if versions else None
                imports.add((*needs.get(index, ("", "")), symbol.name))
        tags = elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
        return imports, exports, tuple(tag.needed for tag in tags)


def ours(path):
    binary = read_file(str(path))
    imports = {(*need[:2], name) for need, names in binary.imports.items() for name in names}
    return imports, set(binary.exports), binary.needed


def without_sections(path):
    content = bytearray(Path(path).read_bytes())
    content[0x28:0x30], content[0x3C:0x40] = bytes(8), bytes(4)
    Path("stripped.so").write_bytes(content)
    return "stripped.so"


@pytest.mark.parametrize("name", ["libstdc++.so.6", "libgomp.so.1", "libm.so.6"])
def test_system_libraries(here, name):
    path = system_library(name)
    assert ours(path) == oracle(path) == ours(without_sections(path))


@pytest.mark.parametrize(
    ("compiler", "flag"),
    [
        ("gcc", "-Wl,--hash-style=sysv"),
        ("gcc", "-fuse-ld=gold"),
        ("gcc", "-fuse-ld=lld"),
        ("gcc", "-fvisibility=hidden"),
        ("aarch64-linux-gnu-gcc", "-O2"),
    ],
)
def test_other_linkers_and_cpus(here, compiler, flag):
    names = {"defines": ["my_cuInit", "b"], "imports": ["cuInit", "getpid"], "weak": ["maybe"]}
    path = library("liba.so", flag, compiler=compiler, **names)
    assert ours(path) == oracle(path) == ours(without_sections(path))
    assert {name for *_, name in ours(path)[0]} == {"cuInit", "getpid"}


def test_a_string_table_of_several_windows(here):
    names = [f"s{number}_" + "x" * 20_000 + str(number) for number in range(1500)]
    defined, imported = names[::2], names[1::2]
    source = "".join(f".globl {name}\n{name}: ret\n" for name in defined)
    source += ".data\n" + "".join(f".quad {name}\n" for name in imported)
    path = compile_to("big.so", source, "-shared", "-s", "-nostdlib", language="assembler")
    imports, exports, _ = ours(path)
    assert {name for *_, name in imports} == set(imported)
    assert exports == set(map(symbol_key, defined))


def test_kinds(here):
    source = "int main(void) { return 0; }"
    kinds = {
        "library": [library("liba.so"), system_library("libc.so.6")],
        "program": [executable("pie"), executable("fixed", "-no-pie"), executable("s", "-static")],
        "object": [compile_to("a.o", source, "-c")],
        "archive": [archive("a.a", "a.o")],
        "foreign": [compile_to("i386.o", source, "-c", "-m32")],
    }
    for kind, paths in kinds.items():
        assert {read_file(str(path)).kind for path in paths} == {kind}
    sh("objcopy", "--only-keep-debug", "liba.so", "liba.debug")
    assert read_file("liba.debug") is None


def test_run_paths(here):
    assert read_file(str(library("old.so", rpath("$ORIGIN", "/a")))).rpath == ("$ORIGIN", "/a")
    assert read_file(str(library("new.so", runpath("/a", "")))).runpath == ("/a", "")


@pytest.mark.parametrize(
    "flavour", [["ar", "rcs"], ["ar", "rcS"], ["llvm-ar", "--format=bsd", "rcs"]]
)
def test_an_archive_imports_what_no_member_defines(here, flavour):
    long_name = "a_member_with_a_rather_long_name.o"
    compile_to(
        long_name, "int b(void), c(void); int a(void) { return b() + c(); }", "-c", "-gz", "-g"
    )
    compile_to("b.o", "int b(void) { return 1; }", "-c")
    sh(*flavour, "liba.a", long_name, "b.o")
    binary = read_file("liba.a")
    assert binary.imports_matching("[a-z]+") == ["c"]
    assert binary.features["aligned-zlib-debug"] == (long_name,)


def test_more_sections_than_the_header_can_count(here):
    sections = "".join(f'.section .s{number},"a"\n' for number in range(66_000))
    compile_to("big.o", sections + ".text\ncall cuInit\n", "-c", language="assembler")
    assert struct.unpack_from("<H", Path("big.o").read_bytes(), 0x3C) == (0,)
    assert read_file("big.o").imports_matching("cu.+") == ["cuInit"]


@pytest.mark.parts
def test_relocations_of_a_vendor_archive_agree_with_readelf():
    path = nccl_prefix() / "lib/libnccl_static.a"
    members = re.split(r"\nFile: .*\((.*)\)\n", sh("readelf", "-rW", path))[1:]
    features = read_file(str(path)).features
    for feature, name in {"reloc-0x29": "64_GOTPCRELX", "reloc-0x2a": "REX_GOTPCRELX"}.items():
        having = [m for m, text in zip(members[::2], members[1::2], strict=True) if name in text]
        assert having
        assert list(features[feature]) == having
    assert "not-pic" not in features


def test_two_cores_read_what_one_does(here):
    filler = "char filler[9 << 20] = {1};"
    calls = {"a": "cuInit", "b": "cuLaunchKernelEx"}
    for name, call in calls.items():
        library(f"out/lib{name}.so", imports=[call], source=filler)
        compile_to(f"{name}.o", c_source(imports=[call]) + filler, "-c")
    archive("out/libab.a", "a.o", "b.o")
    command = [sys.executable, "-m", "buildcfg", "inspect", "out", "--format", "json"]
    on_two = sh(*command)
    assert on_two == sh("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command)
    imports = [file["driver_imports"] for file in json.loads(on_two)["files"]]
    assert imports == [["cuInit"], ["cuInit", "cuLaunchKernelEx"], ["cuLaunchKernelEx"]]
