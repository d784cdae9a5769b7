"""Static archives, in the System V (GNU) and BSD variants of the ar format."""

import os
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from buildcfg.elf.blob import CHUNK, Blob, Corrupt, NotJudged, open_blob
from buildcfg.elf.objects import ObjectReader
from buildcfg.elf.parallel import ReadOptions, Task, run_parts
from buildcfg.elf.records import Binary

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

_HEADER_SIZE = 60
_INDEX_WIDTHS = {b"/": 4, b"/SYM64/": 8}
_PART_SIZE = 32 << 20


class _Tables(NamedTuple):
    """What stands before the first member."""

    end: int
    long_names: bytes
    indexed: list[int]
    """The position of each member that defines a symbol, in order."""


def read_archive(file: Blob, options: ReadOptions, folder: str | None) -> Binary | None:
    """None for an archive with no objects."""
    tables = _tables(file)
    if file.peek(0, len(THIN_MAGIC)) == THIN_MAGIC:
        return _read_thin(file, tables, folder, options).result("archive", file.size)
    # The index tells where members start, so that parts can be read side by side.
    starts = {at // _PART_SIZE: at for at in reversed(tables.indexed)}
    cuts = [tables.end, *sorted(starts.values())[1:], file.size]
    parts = [
        Task(partial(_read_part, file, tables, *cut), cut[1] - cut[0]) for cut in pairwise(cuts)
    ]
    objects, *others = run_parts(parts, options)
    for other in others:
        objects.merge(other)
    return objects.result("archive", file.size)


def _read_part(
    file: Blob, tables: _Tables, start: int, end: int, options: ReadOptions
) -> ObjectReader:
    objects = ObjectReader(options)
    for name, member, is_indexed in _members(file, tables, start, end):
        _read_member(objects, name, member, is_indexed)
    return objects


def _read_member(objects: ObjectReader, name: str, member: Blob, is_object: bool) -> None:
    try:
        if not objects.read(member, name) and (is_object or name.endswith(".o")):
            if is_object and not any(member.peek(4, 60)):
                raise Corrupt("corrupt: it is empty or zeroed")
            objects.stray_member = objects.stray_member or name
    except Corrupt as error:
        raise Corrupt(f"member {name}: {error}") from error


def _read_thin(
    file: Blob, tables: _Tables, folder: str | None, options: ReadOptions
) -> ObjectReader:
    """Its members are files, or the members of other archives, that it names by their paths."""
    if folder is None:
        raise NotJudged("a thin archive, whose members lie outside it")
    positions = range(tables.end, file.size, _HEADER_SIZE)
    if not all(at in positions for at in tables.indexed):
        raise Corrupt("truncated or corrupt: the index names a member that is not there")
    objects = ObjectReader(options)
    for name in dict.fromkeys(_name(_header(file, at)[0], tables) for at in positions):
        path = os.path.join(folder, name)
        if not os.path.isfile(path):
            raise NotJudged(f"a thin archive, whose member {name} is not there")
        with open_blob(path) as member:
            if member.peek(0, len(MAGIC)) == MAGIC:
                inner = _tables(member)
                for each in _members(member, inner, inner.end, member.size):
                    _read_member(objects, *each)
            else:
                _read_member(objects, name, member, is_object=True)
    return objects


def _header(file: Blob, at: int) -> tuple[bytes, int]:
    header = file.read(at, _HEADER_SIZE, "member header")
    if header[58:] != b"`\n":
        raise Corrupt(f"corrupt: no member header at byte {at}")
    return header[:16].rstrip(), int(header[48:58])


def _name(field: bytes, tables: _Tables) -> str:
    if field.startswith(b"/"):
        # A thin archive may add a position within a nested archive, after a colon.
        at = int(field[1:].partition(b":")[0].rstrip(b" /"))
        field = tables.long_names[at : tables.long_names.index(b"\n", at)]
    return os.fsdecode(field.removesuffix(b"/"))


def _tables(file: Blob) -> _Tables:
    at, long_names, indexed = len(MAGIC), b"", None
    while at < file.size:
        name, size = _header(file, at)
        if name == b"//":
            long_names = file.read(at + _HEADER_SIZE, size, "name table").replace(b"\0", b"\n")
        elif name not in _INDEX_WIDTHS:
            break
        elif indexed is None:
            index, width = file.part(at + _HEADER_SIZE, size, "index"), _INDEX_WIDTHS[name]
            count = int.from_bytes(index.peek(0, width), "big")
            positions = index.read(width, count * width, "index")
            indexed = set(struct.unpack(f">{count}{'I' if width == 4 else 'Q'}", positions))
        at += _HEADER_SIZE + size + size % 2
    return _Tables(at, long_names, sorted(indexed or ()))


def _members(file: Blob, tables: _Tables, at: int, end: int) -> Iterator[tuple[str, Blob, bool]]:
    """Each member's name and content, and whether the index has it."""
    # Only the index shows that an archive was cut exactly between two members.
    last = bisect_left(tables.indexed, end) if end < file.size else None
    unseen = set(tables.indexed[bisect_left(tables.indexed, at) : last])
    while at < end:
        field, size = _header(file, at)
        # One read of a small member beats one for each of its tables.
        if size <= CHUNK:
            member = Blob(file.read(at + _HEADER_SIZE, size, "last member"), 0, size)
        else:
            member = file.part(at + _HEADER_SIZE, size, "last member")
        if field.startswith(b"#1/"):
            skip = int(field[3:])
            name = os.fsdecode(member.read(0, skip, "member name").rstrip(b"\0"))
            member = member.part(skip, size - skip, "member")
        else:
            name = _name(field, tables)
        yield name, member, at in unseen
        unseen.discard(at)
        at += _HEADER_SIZE + size + size % 2
    if unseen:
        raise Corrupt("truncated or corrupt: the index names a member that is not there")
