"""Tar archives, read once from start to end in little memory."""

import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from buildcfg.elf.blob import CHUNK, Corrupt
from buildcfg.sources.spool import check_limits

Errors = tuple[type[Exception], ...]


class BrokenStream(Corrupt):
    """The archive cannot be read past this point."""


def tar_members(
    read: Callable[[int], bytes], errors: Errors
) -> Iterator[tuple[tarfile.TarInfo, Iterator[bytes]]]:
    """Each member with its content, which is gone once the next one is asked for.

    `errors` are those that `read` raises for damaged data. Raises Corrupt.
    """
    stream: Any = _Forward(read, errors)
    count = 0
    try:
        with tarfile.open(fileobj=stream, mode="r:") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                count += 1
                check_limits(count, member.size, stream.tell() + member.size)
                size = member.size if member.isfile() and not member.issparse() else 0
                yield member, stream.chunks(size)
                stream.header_bytes = 0
    except (tarfile.TarError, RecursionError, ValueError) as error:
        raise Corrupt(f"truncated or corrupt: {error}") from error
    # tarfile also stops without a word at a bad header or a cut between two members.
    trailer = stream.take(CHUNK)
    if not trailer or trailer.strip(b"\0"):
        raise Corrupt("truncated or corrupt: the tar archive has no proper end")


class _Forward:
    """What tarfile needs of a file, over a decompressor. tarfile holds headers whole in memory."""

    def __init__(self, read: Callable[[int], bytes], errors: Errors) -> None:
        self._read, self._errors, self._position = read, errors, 0
        self.header_bytes = 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        self.header_bytes += size
        if size < 0 or self.header_bytes > CHUNK:
            raise BrokenStream("a tar header is past the limit of 1 MiB")
        return self.take(size)

    def take(self, size: int) -> bytes:
        try:
            content = self._read(size)
        except self._errors as error:
            raise BrokenStream(f"truncated or corrupt: {error}") from error
        self._position += len(content)
        return content

    def chunks(self, size: int) -> Iterator[bytes]:
        for at in range(0, size, CHUNK):
            yield self.take(min(CHUNK, size - at))

    def seek(self, position: int) -> None:
        if position < self._position:
            raise BrokenStream("corrupt: its tar members overlap")
        while self._position < position and self.take(min(CHUNK, position - self._position)):
            pass
