"""One layer: a list of its changes, and the content of those files that the checks read."""

import marshal
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.read import HEAD_SIZE, MAGICS
from buildcfg.sources.contents import is_wanted
from buildcfg.sources.image.streams import PIECE, Stream, exactly, pieces, skip
from buildcfg.sources.image.tar import Member
from buildcfg.sources.spool import write_alongside

MAX_MEMBERS = 5_000_000
MAX_UNPACKED_BYTES = 256 << 30
MAX_FILE_BYTES = 8 << 30
WHITEOUT = ".wh."

# What the checks read besides binaries: the system's settings, the records of installed packages,
# Python code, shell scripts, and text under a library's name, at which the loader stops.
_READ_AS_TEXT = re.compile(
    r"""
    (etc|\.singularity\.d|run)/ | [^/]+$ | usr/lib/os-release$
    | (.*/)? (bin|conda-meta|[^/]*\.(dist|egg)-info) / [^/]+$ | .*/info/repodata_record\.json$
    """,
    re.VERBOSE,
)
_TEXT_ENDINGS = (".py", ".pth", ".sh", ".so", "pyvenv.cfg", ".egg-info")
_MAX_TEXT_BYTES = 64 << 20
_PIECES_BEFORE_A_THREAD = 4


class Layer(NamedTuple):
    journal: str
    """A file of changes, since a list of all the names would not fit in memory."""
    deletes: bool
    """Whether it has whiteouts, which are the members that delete files of lower layers."""

    def changes(self) -> Iterator[tuple[str, str, str | int | None]]:
        """Each name and kind, with a link's target or the number of a file's kept content."""
        with open(self.journal, "rb") as journal:
            while journal.peek(1):
                yield marshal.load(journal)


class Contents:
    """Kept files, under numbers: no name from an image is used on disk while it is read."""

    def __init__(self, folder: str, names: Iterable[str]) -> None:
        """Files with these base names are kept too."""
        self._folder, self._names = folder, frozenset(names)
        self._members = self._bytes = self._stored = 0
        os.mkdir(folder)

    def path(self, number: int) -> str:
        return f"{self._folder}/{number}"

    def is_read(self, name: str) -> bool:
        """Whether the checks read a file of this name, though it is no binary."""
        return (
            name.endswith(_TEXT_ENDINGS)
            or ".so." in name
            or name.rpartition("/")[2] in self._names
            or bool(_READ_AS_TEXT.match(name))
        )

    def read_layer(self, members: Iterable[Member], stream: Stream) -> Layer:
        """Each member's content is the next part of the stream."""
        path, deletes = self.path(self.store(iter(()))), False
        with open(path, "wb") as journal:
            for member in members:
                name = inside(member.name)
                deletes = deletes or WHITEOUT in name
                self._count(member)
                value = member.target if "link" in member.kind else self._keep(name, member, stream)
                marshal.dump((name, member.kind, value), journal)
        return Layer(path, deletes)

    def _count(self, member: Member) -> None:
        self._members += 1
        self._bytes += member.size
        if self._members > MAX_MEMBERS:
            raise Corrupt(f"past the limit of {MAX_MEMBERS:,} files")
        if self._bytes > MAX_UNPACKED_BYTES:
            raise Corrupt(f"past the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked")

    def _keep(self, name: str, member: Member, stream: Stream) -> int | None:
        head = exactly(stream, min(member.size, PIECE))
        rest = member.size - len(head)
        # Links in `bin` lead to scripts anywhere, and must not seem to dangle.
        is_text = member.size <= _MAX_TEXT_BYTES and (self.is_read(name) or head.startswith(b"#!"))
        if member.kind not in ("file", "sparse") or not (is_text or _is_wanted(name, head)):
            if rest:
                skip(stream, rest)
            return None
        if member.kind == "sparse":
            raise Corrupt(f"/{name} is stored as a sparse file, which is not read")
        if member.size > MAX_FILE_BYTES and head.startswith(MAGICS):
            raise Corrupt(f"/{name} is past the limit of {MAX_FILE_BYTES >> 30} GiB")
        return self.store(chain([head], pieces(stream, rest)))

    def store(self, content: Iterator[bytes]) -> int:
        self._stored += 1
        with open(self.path(self._stored), "xb", PIECE) as file:
            file.writelines(islice(content, _PIECES_BEFORE_A_THREAD))
            write_alongside(file, content)
        return self._stored

    def discard(self) -> None:
        shutil.rmtree(self._folder)


def _is_wanted(name: str, head: bytes) -> bool:
    try:
        return is_wanted(name, head[:HEAD_SIZE])
    except Corrupt:
        return True  # The readers report it.


def inside(name: str) -> str:
    """A member's name as a path from the image's root, with no slash at either end."""
    parts = [part for part in name.split("/") if part and part != "."]
    if ".." in parts:
        raise Corrupt(f"the member {name!r} would be unpacked outside the image")
    return "/".join(parts)
