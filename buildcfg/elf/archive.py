"""Static archives, in the System V (GNU) and BSD variants of the ar format."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice

from buildcfg.elf import structure
from buildcfg.elf.blob import CHUNK, Blob, Corrupt
from buildcfg.elf.objects import ObjectReader
from buildcfg.elf.parallel import in_two_processes
from buildcfg.elf.records import Binary

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

_HEADER_SIZE = 60
_WORTH_TWO_CORES = 16 << 20
_BITCODE = b"BC\xc0\xde"


def read_archive(file: Blob) -> Binary | None:
    """None for an archive with no objects, such as a Debian package."""
    objects = ObjectReader()
    if file.peek(0, len(THIN_MAGIC)) == THIN_MAGIC:
        objects.hidden_content = "it is a thin archive, whose members lie elsewhere"
    elif file.size < _WORTH_TWO_CORES:
        objects = _read_members(_members(file))
    else:
        objects, others = in_two_processes(
            lambda: _read_members(islice(_members(file), 0, None, 2)),
            lambda: _read_members(islice(_members(file), 1, None, 2)),
        )
        objects.merge(others)
    has_code = objects.machines or objects.hidden_content
    return objects.result("archive", file.size) if has_code else None


def _read_members(members: Iterable[tuple[str, Blob]]) -> ObjectReader:
    objects = ObjectReader()
    for name, member in members:
        head = member.peek(0, CHUNK)
        if head.startswith(b"\x7fELF\x02\x01"):
            member = Blob(member.fd, member.start, member.size, head)
            try:
                objects.read(member, structure.read_header(member), name)
            except Corrupt as error:
                raise Corrupt(f"member {name}: {error}") from error
        elif head.startswith(structure.MAGIC):
            objects.machines.add(structure.foreign_machine(head))
        elif head.startswith(_BITCODE):
            objects.hidden_content = "it holds LLVM bitcode with no machine code"
    return objects


def _members(file: Blob) -> Iterator[tuple[str, Blob]]:
    at, long_names, last_indexed = len(MAGIC), b"", 0
    while at < file.size:
        header = file.read(at, _HEADER_SIZE, "member header")
        if header[58:] != b"`\n":
            raise Corrupt(f"corrupt: no member header at byte {at}")
        name, size = header[:16].rstrip(), int(header[48:58])
        member = file.part(at + _HEADER_SIZE, size, "last member")
        at += _HEADER_SIZE + size + size % 2
        if name == b"//":
            long_names = member.read(0, size, "name table")
        elif name in (b"/", b"/SYM64/"):
            last_indexed = _last_indexed_member(member, 4 if name == b"/" else 8)
        else:
            if name.startswith(b"#1/"):
                skip = int(name[3:])
                name = member.read(0, skip, "member name").rstrip(b"\0")
                member = member.part(skip, size - skip, "member")
            elif name.startswith(b"/"):
                name = long_names[int(name[1:]) : long_names.index(b"\n", int(name[1:]))]
            yield os.fsdecode(name.removesuffix(b"/")), member
    if last_indexed >= file.size:
        raise Corrupt("truncated: the index names a member past the end")


def _last_indexed_member(index: Blob, width: int) -> int:
    """Only the index shows that an archive was cut exactly between two members."""
    count = int.from_bytes(index.peek(0, width), "big")
    return int.from_bytes(index.read(count * width, width, "index"), "big") if count else 0
