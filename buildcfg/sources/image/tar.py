"""The headers of a tar stream: ustar, with the POSIX and GNU extensions.

An image has a hundred thousand small files, and `tarfile` takes longer over a header than
decompression takes over the file.
"""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.sources.image.streams import Stream, exactly

Kind = Literal["file", "folder", "symlink", "hardlink", "sparse", "other"]

BLOCK = 512
_END = bytes(BLOCK)
_MAX_EXTENSION = 1 << 20
_KINDS: dict[bytes, Kind] = {
    b"0": "file",
    b"\0": "file",
    b"7": "file",
    b"1": "hardlink",
    b"2": "symlink",
    b"5": "folder",
    b"S": "sparse",
}


class Member(NamedTuple):
    name: str
    kind: Kind
    size: int = 0
    target: str = ""
    """What a link names."""


def members(stream: Stream) -> Iterator[Member]:
    """The caller reads or skips `size` bytes of the stream before it takes the next member."""
    extended: dict[bytes, bytes] = {}
    # Some tools end a layer with no padding or end mark. The layer's digest shows if it is whole.
    while (header := stream.read(BLOCK)) and header != _END:
        try:
            size, flag = _size(header), header[156:157]
            if flag in b"xgLK":
                extended |= _extension(stream, flag, size)
            else:
                member = _member(header, flag, int(extended.get(b"size", size)), extended)
                size, extended = member.size, {}
                if flag == b"S" and header[482]:
                    while exactly(stream, BLOCK)[504]:
                        pass
                yield member
        except ValueError as error:
            raise Corrupt("truncated or corrupt: a tar header is not valid") from error
        stream.read(-size % BLOCK)


def _size(header: bytes) -> int:
    """Raises ValueError for a header whose checksum is wrong."""
    # The checksum counts its own field as spaces.
    checksum = sum(header.translate(None, b"\0")) - sum(header[148:156]) + 8 * ord(" ")
    if len(header) < BLOCK or checksum != int(header[148:156].strip(b"\0 "), 8):
        raise ValueError
    if header[124] == 0x80:
        return int.from_bytes(header[125:136], "big")
    return int(header[124:136].strip(b"\0 ") or b"0", 8)


def _member(header: bytes, flag: bytes, size: int, extended: dict[bytes, bytes]) -> Member:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        name = header[345:500].partition(b"\0")[0] + b"/" + name
    target = header[157:257].partition(b"\0")[0]
    kind = _KINDS.get(flag, "other")
    if extended:
        name = extended.get(b"GNU.sparse.name") or extended.get(b"path") or name
        target = extended.get(b"linkpath") or target
        if any(key.startswith(b"GNU.sparse.") for key in extended):
            kind = "sparse"
    if size < 0 or b"\0" in name + target:
        raise ValueError
    if kind == "file" and name.endswith(b"/"):
        kind = "folder"
    # Links, folders and devices have no content, whatever their size says.
    return Member(os.fsdecode(name), kind, 0 if flag in b"123456" else size, os.fsdecode(target))


def _extension(stream: Stream, flag: bytes, size: int) -> dict[bytes, bytes]:
    """What a header that is no member says of the next one."""
    if not 0 <= size <= _MAX_EXTENSION:
        raise Corrupt(f"a tar header is past the limit of {_MAX_EXTENSION >> 20} MiB")
    content = exactly(stream, size)
    if flag in b"LK":
        return {b"path" if flag == b"L" else b"linkpath": content.partition(b"\0")[0]}
    records, start = {}, 0
    while flag == b"x" and start < size:
        # A record is `LENGTH KEY=VALUE\n`.
        space = content.index(b" ", start)
        end = start + int(content[start:space])
        if end <= space:
            raise ValueError
        key, _, value = content[space + 1 : end - 1].partition(b"=")
        if key in (b"path", b"linkpath", b"size") or key.startswith(b"GNU.sparse."):
            records[key] = value
        start = end
    return records
