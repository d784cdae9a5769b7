"""Package members on their way to the readers, and the limits on a package."""

import posixpath
import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.read import is_binary, read_binary
from buildcfg.elf.records import Binary
from buildcfg.errors import InputError

MAX_MEMBERS = 500_000
MAX_MEMBER_BYTES = 8 << 30
MAX_PACKAGE_BYTES = 32 << 30

_CHUNKS_BEFORE_A_THREAD = 64


def check_limits(members: int, largest: int, total: int) -> None:
    if members > MAX_MEMBERS:
        raise Corrupt(f"past the limit of {MAX_MEMBERS:,} members")
    if largest > MAX_MEMBER_BYTES:
        raise Corrupt(f"a member is past the limit of {MAX_MEMBER_BYTES >> 30} GiB")
    if total > MAX_PACKAGE_BYTES:
        raise Corrupt(f"past the limit of {MAX_PACKAGE_BYTES >> 30} GiB unpacked")


def member_path(name: str) -> str:
    if name.startswith("/") or ".." in name.split("/"):
        raise Corrupt(f"the member {name!r} would be installed outside the package")
    return posixpath.normpath(name)


def read_member(name: str, chunks: Iterator[bytes]) -> Binary | None:
    """The record of a member, if its first chunk shows a binary. Raises Corrupt.

    The bytes pass through a temporary file that has no name, so nothing can be left behind.
    """
    head = next(chunks, b"")
    if not is_binary(name, head):
        return None
    try:
        with tempfile.TemporaryFile() as spool:
            spool.writelines(chain([head], islice(chunks, _CHUNKS_BEFORE_A_THREAD)))
            _write_alongside(spool, chunks)
            spool.flush()
            return read_binary(Blob(spool.fileno(), 0, spool.tell()))
    except OSError as error:
        raise InputError(
            f"cannot unpack {name} into the temporary folder: {error.strerror}. "
            "Set TMPDIR to a folder with room for the package's largest file."
        ) from error


def _write_alongside(spool: IO[bytes], chunks: Iterator[bytes]) -> None:
    """Write each chunk while the next is unpacked. Neither holds the interpreter's lock."""
    if (first := next(chunks, None)) is None:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as writer:
        pending = writer.submit(spool.write, first)
        for chunk in chunks:
            pending.result()
            pending = writer.submit(spool.write, chunk)
        pending.result()
