"""The files below a folder, and the reading of files on disk."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter

from buildcfg.elf.blob import Corrupt, NotJudged, open_blob
from buildcfg.elf.parallel import ReadOptions, Task, in_batches
from buildcfg.elf.read import HEAD_SIZE, is_library_name
from buildcfg.sources.contents import (
    IS_AN_IMAGE,
    PACKAGE_ENDINGS,
    Contents,
    is_surely_source,
    is_wanted,
)

_KERNEL_FOLDERS = ("/proc/", "/sys/", "/dev/")


def file_tasks(sized: Iterable[tuple[str, int]]) -> Iterator[Task[Contents]]:
    for paths, cost in in_batches(sized):
        # As a list, the paths of a large prefix would take a tenth of all the memory.
        start, last = min(paths), max(paths)
        while not last.startswith(start):
            start = start[:-1]
        endings = "\0".join([path.removeprefix(start) for path in paths])
        yield Task(partial(_read_batch, start, endings), cost)


def _read_batch(start: str, endings: str, options: ReadOptions) -> Contents:
    return read_files([start + ending for ending in endings.split("\0")], options)


def read_files(paths: list[str], options: ReadOptions) -> Contents:
    contents = Contents()
    for path in paths:
        try:
            if is_wanted(path, _head(path)):
                with open_blob(path) as file:
                    contents.add(path, file, options, os.path.dirname(path))
        except Corrupt as error:
            contents.fail(path, error)
    return contents


def _head(path: str) -> bytes:
    """Most files of a prefix need no more than this, which takes a third of `open_blob`'s time."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.read(fd, HEAD_SIZE)
        finally:
            os.close(fd)
    except OSError as error:
        raise _refused(error) from error


def _refused(error: OSError) -> Corrupt:
    return Corrupt(f"cannot be read: {error.strerror}")


class Walk:
    """Yields each file below a folder with its size. A link counts if it leads to something new."""

    def __init__(self, top: str) -> None:
        self.problems = Contents()
        self._top = top
        self._links: list[str] = []
        self._seen: set[int] = set()

    def __iter__(self) -> Iterator[tuple[str, int]]:
        yield from self._below(self._top)
        # Links come last, so that a file is shown under its own name. The list grows meanwhile.
        for link in self._links:
            try:
                yield from self._behind(link)
            except Corrupt as error:
                self.problems.fail(link, error)
        self._links, self._seen = [], set()

    def _is_new(self, status: os.stat_result) -> bool:
        identity = status.st_dev << 64 | status.st_ino
        is_new = identity not in self._seen
        self._seen.add(identity)
        return is_new

    def _below(self, top: str) -> Iterator[tuple[str, int]]:
        folders = [top]
        while folders:
            folder = folders.pop()
            if "/CMakeFiles/buildcfg-" in folder or folder.endswith("/.buildcfg"):
                continue  # The stubs that buildcfg makes for the linker are not the build's.
            try:
                if not self._is_new(os.stat(folder)):
                    continue
                entries = sorted(os.scandir(folder), key=attrgetter("name"))
            except OSError as error:
                self.problems.fail(folder, _refused(error))
                continue
            inner = []
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    yield entry.path, 0 if is_surely_source(entry.name) else self._size(entry.path)
                    if entry.name == "oci-layout":
                        self.problems.fail(folder, NotJudged(IS_AN_IMAGE))
                elif entry.is_dir(follow_symlinks=False):
                    inner.append(entry.path)
                elif entry.is_symlink():
                    self._links.append(entry.path)
                elif _is_named_as_code(entry.path):
                    self.problems.fail(entry.path, NotJudged("not a regular file"))
            folders += reversed(inner)

    def _size(self, path: str) -> int:
        try:
            status = os.lstat(path)
        except OSError:
            return 0  # Opening it will give the reason.
        self._is_new(status)
        return status.st_size

    def _behind(self, link: str) -> Iterator[tuple[str, int]]:
        try:
            target = os.readlink(link)
            # In an unpacked root or a staged install, an absolute link means the folder's own file.
            if target.startswith("/") and os.path.lexists(self._top + target):
                return
            status = os.stat(link)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                raise _refused(error) from error
            if _is_named_as_code(link):
                real = os.path.realpath(link)
                raise NotJudged(f"a link to {real}, which does not exist") from error
            return
        if stat.S_ISREG(status.st_mode) and self._is_new(status):
            yield link, status.st_size
        elif stat.S_ISDIR(status.st_mode):
            real, top = (os.path.join(os.path.realpath(x), "") for x in (link, self._top))
            if top != real and top.startswith(real):
                raise NotJudged("a link to a folder above the one that was named")
            if not real.startswith(_KERNEL_FOLDERS) or top.startswith(_KERNEL_FOLDERS):
                yield from self._below(link)


def _is_named_as_code(path: str) -> bool:
    return is_library_name(path) or path.endswith((*PACKAGE_ENDINGS, ".o"))
