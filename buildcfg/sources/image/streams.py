"""Reading forward through an image's files, which may be compressed and may lie in one another."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any

from buildcfg.elf.blob import Corrupt

Stream = io.BufferedReader

# Small enough to stay in the CPU's cache, and large enough to be worth handing to a thread.
PIECE = 512 << 10
_COMPRESSED = re.compile(rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ\0|BZh\d1AY&SY")


class _Reader(io.RawIOBase):
    def __init__(self, fill: Callable[[memoryview], int]) -> None:
        self._fill = fill

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._fill(memoryview(buffer))


def part(source: Stream, size: int) -> Stream:
    """The next `size` bytes of a stream."""

    def fill(buffer: memoryview) -> int:
        nonlocal size
        count = source.readinto(buffer[:size])
        if size and not count:
            raise Corrupt("truncated: it ends in the middle of a file")
        size -= count
        return count

    return Stream(_Reader(fill), PIECE)


def watched(source: Stream, see: Callable[[memoryview], object]) -> Stream:
    """The same stream, whose bytes are shown to `see` as they pass."""

    def fill(buffer: memoryview) -> int:
        count = source.readinto(buffer)
        see(buffer[:count])
        return count

    return Stream(_Reader(fill), PIECE)


def is_compressed(source: Stream) -> bool:
    return bool(_COMPRESSED.match(source.peek(10)))


def decompressed(source: Stream) -> Stream:
    """The content of a gzip, zstd, xz or bzip2 stream. Any other is its own content."""
    if not is_compressed(source):
        return source
    import bz2
    import lzma

    import zstandard
    from isal import igzip, isal_zlib

    openers: dict[bytes, Callable[[Stream], Any]] = {
        b"\x1f": igzip.open,
        b"\x28": lambda packed: zstandard.ZstdDecompressor().stream_reader(
            packed, read_across_frames=True, closefd=False
        ),
        b"\xfd": lzma.open,
        b"B": bz2.open,
    }
    content = openers[source.peek(1)[:1]](source)
    errors: Any = (OSError, EOFError, isal_zlib.error, lzma.LZMAError, zstandard.ZstdError)

    def fill(buffer: memoryview) -> int:
        try:
            return int(content.readinto(buffer))
        except errors as error:
            raise Corrupt(f"truncated or corrupt: it does not decompress ({error})") from error

    return Stream(_Reader(fill), PIECE)


def exactly(source: Stream, size: int) -> bytes:
    content = source.read(size)
    if len(content) < size:
        raise Corrupt("truncated: it ends in the middle of a file")
    return content


def pieces(source: Stream, size: int) -> Iterator[bytes]:
    for left in range(size, 0, -PIECE):
        yield exactly(source, min(left, PIECE))


def skip(source: Stream, size: int) -> None:
    for _ in pieces(source, size):
        pass


def drain(source: Stream) -> None:
    """Read to the end, where checksums are tested."""
    while source.read(PIECE):
        pass
