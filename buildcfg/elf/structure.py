"""The structure of a 64-bit little-endian ELF file: header, sections, segments and notes."""

import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.records import SEGMENT, Segment

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN, ET_CORE = 1, 2, 3, 4
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS, PT_GNU_STACK = 1, 2, 3, 4, 7, 0x6474E551
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_NOBITS, SHT_DYNSYM = 1, 2, 3, 4, 8, 11
SHF_ALLOC, SHF_COMPRESSED = 0x2, 0x800
PF_X = 1
EM_X86_64, EM_AARCH64 = 62, 183
EM_CUDA, EM_INTELGT, EM_AMDGPU, EM_BPF = 190, 205, 224, 247

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
_SHN_XINDEX = 0xFFFF
# Class, byte order and version; later the version again, and the size of a 64-bit header.
_REST_OF_A_HEADER = re.compile(rb"(?s).{4}\x02\x01\x01.{13}\x01\0\0\0.{28}\x40\0")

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
    return parse_header(file.peek(0, HEADER.size))


def parse_header(head: bytes) -> Header:
    if len(head) < HEADER.size:
        raise Corrupt("truncated: the ELF header runs past the end")
    return Header._make(HEADER.unpack(head))


def refuse_damaged_magic(head: bytes) -> None:
    """For a file that does not start with MAGIC."""
    if _REST_OF_A_HEADER.match(head):
        raise Corrupt("corrupt: it has an ELF header, but not its first four bytes")


def is_for_a_device(head: bytes) -> bool:
    """Whether it is an ELF file that no host loader or linker sees."""
    kind, machine = (int.from_bytes(head[at : at + 2], "little") for at in (16, 18))
    # These two numbers are one damaged bit away from x86-64's and aarch64's.
    if machine == EM_CUDA:
        return head[7] not in (0, 3)  # The OS ABI of a cubin is neither System V nor GNU.
    if machine == EM_BPF:
        return kind != ET_DYN
    return machine in (EM_INTELGT, EM_AMDGPU)


@cache
def machine_name(number: int) -> str:
    if name := {EM_X86_64: "x86_64", EM_AARCH64: "aarch64"}.get(number):
        return name
    from elftools.elf.enums import ENUM_E_MACHINE

    names = (name for name, value in ENUM_E_MACHINE.items() if value == number)
    return next(names, f"EM_machine {number}").removeprefix("EM_").lower()


def raw_sections(file: Blob, header: Header) -> tuple[list[RawSection], bytes]:
    """The section headers as plain tuples, and the table of their names."""
    at, count = header.sections_at, header.section_count
    if not at:
        return [], b""
    # Counts too large for the header stand in section 0.
    count = count or SECTION.unpack(file.read(at, SECTION.size, "section table"))[5]
    sections = list(SECTION.iter_unpack(file.read(at, count * SECTION.size, "section table")))
    index = names_index(header, sections[0][6]) if sections else 0
    if index >= len(sections):
        raise Corrupt("corrupt: the section names lie in a section that does not exist")
    name, kind, _, _, offset, size = sections[index][:6]
    names = file.read(offset, size, "section name table")
    has_its_name = names.startswith((b".shstrtab\0", b".strtab\0"), name)
    if kind != SHT_STRTAB or not has_its_name or not any(sections[-1]):
        raise Corrupt("corrupt: its section table is zeroed or overwritten")
    return sections, names


def names_index(header: Header, link_of_section_0: int) -> int:
    return link_of_section_0 if header.names_index == _SHN_XINDEX else header.names_index


def named(section: RawSection, names: bytes) -> Section:
    return Section(names[section[0] : names.index(0, section[0])], *section[1:])


def read_sections(file: Blob, header: Header) -> list[Section]:
    sections, names = raw_sections(file, header)
    return [named(section, names) for section in sections]


def read_segments(file: Blob, header: Header) -> list[Segment]:
    table = file.read(header.segments_at, header.segment_count * SEGMENT.size, "segment table")
    return list(map(Segment._make, SEGMENT.iter_unpack(table)))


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
