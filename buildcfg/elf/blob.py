"""A bounded window on an open file. Files are read in pieces, so memory does not grow with them."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

CHUNK = 1 << 20
MAX_TABLE = 256 << 20
MAX_NAME = 1 << 20


class Corrupt(Exception):
    """The bytes are truncated, malformed or past a limit. The message says which part."""


class NotJudged(Corrupt):
    """The file may be sound, but it looks like code that the readers cannot open."""


class Blob(NamedTuple):
    source: int | bytes
    """A file descriptor, or the content of a file that is small enough to hold."""
    start: int
    size: int

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(content, 0, len(content))

    def part(self, offset: int, size: int, what: str) -> "Blob":
        self._require(offset, size, what)
        return Blob(self.source, self.start + offset, size)

    def read(self, offset: int, size: int, what: str) -> bytes:
        source, start, whole = self
        # The same test as in `_require`, which as a call would cost a tenth of a large archive.
        if offset < 0 or not 0 <= size <= whole - offset:
            self._require(offset, size, what)
        if isinstance(source, bytes):
            return source[start + offset : start + offset + size]
        if size > MAX_TABLE:
            raise Corrupt(f"the {what} is past the limit of {MAX_TABLE >> 20} MiB")
        content = os.pread(source, size, start + offset)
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

    def as_file(self) -> io.BufferedReader:
        """A whole file's Blob, for libraries that seek and read."""
        if isinstance(self.source, bytes):
            return io.BufferedReader(io.BytesIO(self.source))
        os.lseek(self.source, 0, os.SEEK_SET)
        return open(self.source, "rb", closefd=False)

    def _require(self, offset: int, size: int, what: str) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Corrupt(f"truncated or corrupt: the {what} runs past the end")


@contextmanager
def open_blob(path: str) -> Iterator[Blob]:
    """A regular file. Raises Corrupt, also for what the operating system refuses."""
    try:
        # Without O_NONBLOCK, opening a FIFO would wait for a writer.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(fd)
            if not stat.S_ISREG(status.st_mode):
                raise Corrupt("not a regular file")
            yield Blob(fd, 0, status.st_size)
        finally:
            os.close(fd)
    except OSError as error:
        raise Corrupt(f"cannot be read: {error.strerror or error}") from error
