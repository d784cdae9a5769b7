"""Reading ld.so.cache, in the three layouts of glibc's `sysdeps/generic/dl-cache.h`."""

import os
import struct
from typing import NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.structure import round_up

_OLD_MAGIC, _NEW_MAGIC = b"ld.so-1.7.0", b"glibc-ld.so.cache1.1"
_OLD_HEADER, _OLD_ENTRY = struct.Struct("<12xI"), struct.Struct("<iII")
_NEW_HEADER, _NEW_ENTRY = struct.Struct("<20xI24x"), struct.Struct("<iII4xQ")
_MACHINES = {0x0303: "x86_64", 0x0A03: "aarch64"}
_PATH_MAX = 4096
_MAX_ENTRIES = 100_000


class CacheEntry(NamedTuple):
    name: str
    path: str
    machine: str
    """Empty for any but x86_64 and aarch64."""
    is_baseline: bool
    """False for a copy that only some CPUs get, from a hwcaps folder."""


def read_cache(content: bytes) -> list[CacheEntry]:
    """The entries in the file's order, which is the loader's preference. Raises Corrupt."""
    start = 0
    if content.startswith(_OLD_MAGIC):
        rows, strings_at = _table(content, 0, _OLD_HEADER, _OLD_ENTRY)
        start = round_up(strings_at, 8)
        if not content.startswith(_NEW_MAGIC, start):
            return [_entry(content, strings_at, *row) for row in rows]
    elif not content.startswith(_NEW_MAGIC):
        raise Corrupt("not a cache of glibc's loader")
    rows, _ = _table(content, start, _NEW_HEADER, _NEW_ENTRY)
    return [_entry(content, start, *row) for row in rows]


def _table(
    content: bytes, start: int, header: struct.Struct, entry: struct.Struct
) -> tuple[list[tuple[int, ...]], int]:
    """The rows, and the offset at which they end."""
    first = start + header.size
    if first > len(content):
        raise Corrupt("truncated in its header")
    (count,) = header.unpack_from(content, start)
    end = first + count * entry.size
    if end > len(content):
        raise Corrupt("truncated or corrupt: its entries run past the end")
    if count > _MAX_ENTRIES:
        raise Corrupt(f"past the limit of {_MAX_ENTRIES} entries")
    return list(entry.iter_unpack(content[first:end])), end


def _entry(
    content: bytes, base: int, flags: int, name: int, path: int, hwcap: int = 0
) -> CacheEntry:
    def text(offset: int) -> str:
        end = content.find(b"\0", offset, offset + _PATH_MAX)
        if end < 0:
            raise Corrupt("truncated or corrupt: a name has no end")
        return os.fsdecode(content[offset:end])

    return CacheEntry(text(base + name), text(base + path), _MACHINES.get(flags, ""), not hwcap)
