"""Package members on their way to the readers, and the limits on a package."""

import posixpath
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.parallel import ReadOptions
from buildcfg.elf.read import HEAD_SIZE
from buildcfg.errors import InputError
from buildcfg.sources.contents import Contents, is_wanted

MAX_MEMBERS = 500_000
MAX_MEMBER_BYTES = 8 << 30
MAX_PACKAGE_BYTES = 32 << 30

_MAX_IN_MEMORY = 3 << 20
_CHUNKS_BEFORE_A_THREAD = 24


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


def read_member(
    contents: Contents, name: str, chunks: Iterator[bytes], options: ReadOptions
) -> None:
    """Add a member to `contents`, if its first chunk shows that it matters. Raises Corrupt.

    A large one passes through a temporary file that has no name, so nothing can be left behind.
    """
    held = [next(chunks, b"")]
    if not is_wanted(name, held[0][:HEAD_SIZE]):
        return
    size = 0
    for chunk in chunks:
        held.append(chunk)
        if (size := size + len(chunk)) > _MAX_IN_MEMORY:
            break
    else:
        contents.add(name, Blob.of(b"".join(held)), options)
        return
    import tempfile

    try:
        with tempfile.TemporaryFile() as spool:
            spool.writelines(chain(held, islice(chunks, _CHUNKS_BEFORE_A_THREAD)))
            held.clear()
            write_alongside(spool, chunks)
            spool.flush()
            contents.add(name, Blob(spool.fileno(), 0, spool.tell()), options)
    except OSError as error:
        raise InputError(
            f"cannot unpack {name} into the temporary folder: {error.strerror}. "
            "Set TMPDIR to a folder with room for the package's largest files."
        ) from error


def write_alongside(spool: IO[bytes], chunks: Iterator[bytes]) -> None:
    """Write each chunk while the next is unpacked. Neither holds the interpreter's lock."""
    if (first := next(chunks, None)) is None:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as writer:
        try:
            pending = writer.submit(spool.write, first)
        except RuntimeError:
            # At the process limit, no thread can start.
            spool.writelines(chain([first], chunks))
            return
        for chunk in chunks:
            pending.result()
            pending = writer.submit(spool.write, chunk)
        pending.result()
