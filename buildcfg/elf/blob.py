"""A bounded window on an open file. Files are read in pieces, so memory does not grow with them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

CHUNK = 1 << 20
MAX_TABLE = 256 << 20
MAX_NAME = 1 << 20


class Corrupt(Exception):
    """The bytes are truncated, malformed or past a limit. The message says which part."""


class Blob(NamedTuple):
    fd: int
    start: int
    size: int
    cached: bytes | None = None
    """The start of the content, where one read beats several."""

    def part(self, offset: int, size: int, what: str) -> "Blob":
        self._require(offset, size, what)
        return Blob(self.fd, self.start + offset, size)

    def read(self, offset: int, size: int, what: str) -> bytes:
        if self.cached and len(content := self.cached[offset : offset + size]) == size:
            return content
        self._require(offset, size, what)
        if size > MAX_TABLE:
            raise Corrupt(f"the {what} is past the limit of {MAX_TABLE >> 20} MiB")
        content = os.pread(self.fd, size, self.start + offset)
        if len(content) < size:
            raise Corrupt(f"truncated while reading the {what}")
        return content

    def peek(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes."""
        return self.read(offset, min(size, self.size - offset), "data")

    def string(self, offset: int) -> bytes:
        for size in (256, 4096, MAX_NAME):
            text, terminator, _ = self.peek(offset, size).partition(b"\0")
            if terminator:
                return text
        raise Corrupt("a name has no end")

    def chunks(self, overlap: int, backwards: bool = False) -> Iterator[bytes]:
        """The content in pieces, so that any run of `overlap` bytes is whole in one of them."""
        for offset in range(0, self.size, CHUNK)[:: -1 if backwards else 1]:
            yield self.peek(offset, CHUNK + overlap)

    def _require(self, offset: int, size: int, what: str) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Corrupt(f"truncated or corrupt: the {what} runs past the end")
