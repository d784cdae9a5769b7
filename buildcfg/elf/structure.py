"""The structure of a 64-bit little-endian ELF file: header, sections, segments and notes."""

import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.records import Segment

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN, ET_CORE = 1, 2, 3, 4
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS, PT_GNU_STACK = 1, 2, 3, 4, 7, 0x6474E551
SHT_PROGBITS, SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_DYNSYM = 1, 2, 4, 8, 11
SHF_ALLOC, SHF_COMPRESSED = 0x2, 0x800
PF_X = 1
EM_X86_64, EM_AARCH64 = 62, 183
# EM_CUDA, EM_INTELGT, EM_AMDGPU and EM_BPF: ELF files that no host loader or linker sees.
DEVICE_MACHINES = (190, 205, 224, 247)

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SHN_XINDEX = 0xFFFF

RawSection = tuple[int, int, int, int, int, int, int, int, int, int]


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_index: int


class Section(NamedTuple):
    name: bytes
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int

    def content(self, file: Blob) -> Blob:
        return file.part(self.offset, self.size, f"section {self.name.decode('latin-1')}")


def read_header(file: Blob) -> Header:
    return Header._make(HEADER.unpack(file.read(0, HEADER.size, "ELF header")))


@cache
def machine_name(number: int) -> str:
    if name := {EM_X86_64: "x86_64", EM_AARCH64: "aarch64"}.get(number):
        return name
    from elftools.elf.enums import ENUM_E_MACHINE

    names = (name for name, value in ENUM_E_MACHINE.items() if value == number)
    return next(names, f"EM_machine {number}").removeprefix("EM_").lower()


def raw_sections(file: Blob, header: Header) -> tuple[list[RawSection], bytes]:
    """The section headers as plain tuples, and the table of their names."""
    at, count, names_index = header.sections_at, header.section_count, header.names_index
    if not at:
        return [], b""
    if not count or names_index == _SHN_XINDEX:
        # Counts too large for the header stand in section 0.
        first = SECTION.unpack(file.read(at, SECTION.size, "section table"))
        count = count or first[5]
        names_index = first[6] if names_index == _SHN_XINDEX else names_index
    sections = list(SECTION.iter_unpack(file.read(at, count * SECTION.size, "section table")))
    if names_index >= len(sections):
        raise Corrupt("corrupt: the section names lie in a section that does not exist")
    offset, size = sections[names_index][4:6]
    return sections, file.read(offset, size, "section name table") or b"\0"


def named(section: RawSection, names: bytes) -> Section:
    return Section(names[section[0] : names.index(0, section[0])], *section[1:])


def read_sections(file: Blob, header: Header) -> list[Section]:
    sections, names = raw_sections(file, header)
    return [named(section, names) for section in sections]


def read_segments(file: Blob, header: Header) -> list[Segment]:
    table = file.read(header.segments_at, header.segment_count * _SEGMENT.size, "segment table")
    return list(map(Segment._make, _SEGMENT.iter_unpack(table)))


def notes(content: bytes, align: int) -> Iterator[tuple[bytes, bytes]]:
    """Each note's owner and descriptor."""
    at, align = 0, 8 if align == 8 else 4
    while at + 12 <= len(content):
        owner_size, size, _ = struct.unpack_from("<III", content, at)
        start = round_up(at + 12 + owner_size, align)
        yield content[at + 12 : at + 12 + owner_size].rstrip(b"\0"), content[start : start + size]
        at = round_up(start + size, align)


def round_up(value: int, align: int) -> int:
    return -(-value // align) * align


def compression_feature(file: Blob, offset: int, section_align: int) -> str:
    """The linker feature that a compressed section stands for."""
    kind, _, align = struct.unpack("<I4xQQ", file.read(offset, 24, "compression header"))
    if kind == 2:
        return "zstd-debug"
    # Old GNU ld insists that the two alignments are equal.
    return "zlib-debug" if align == section_align else "aligned-zlib-debug"


def foreign_machine(head: bytes) -> str:
    """The machine of a 32-bit or big-endian file, in a spelling that no profile has."""
    if len(head) < 52 or head[4] not in (1, 2) or head[5] not in (1, 2):
        raise Corrupt("truncated or corrupt: the ELF header is not valid")
    name = machine_name(int.from_bytes(head[18:20], "little" if head[5] == 1 else "big"))
    return f"{name} ({'32-bit' if head[4] == 1 else 'big-endian'})"
