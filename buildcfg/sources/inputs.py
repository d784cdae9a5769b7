"""The paths that a user names, to the binaries and packages in them."""

import errno
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from buildcfg.elf import archive
from buildcfg.elf.blob import Corrupt
from buildcfg.elf.parallel import Progress, ReadOptions, read_all
from buildcfg.elf.read import HEAD_SIZE, is_binary, open_blob, read_file
from buildcfg.elf.records import Binary, Package, TextFile
from buildcfg.findings import Unreadable

_PACKAGE_ENDINGS = (".whl", ".conda", ".tar.bz2")


class LooseFile(NamedTuple):
    path: str
    binary: Binary
    argument: str
    """The path that the user named: this file, or a folder above it."""
    package: Package | None = None
    """The installed package that owns it."""


@dataclass
class Inputs:
    files: list[LooseFile] = field(default_factory=list)
    packages: list[Package] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    skipped: list[Unreadable] = field(default_factory=list)
    texts: list[TextFile] = field(default_factory=list)


def read_inputs(paths: Sequence[str], options: ReadOptions | Progress = ReadOptions()) -> Inputs:  # noqa: B008
    """One bad file does not stop the others; it is listed as unreadable."""
    inputs = Inputs()
    progress = options.progress if isinstance(options, ReadOptions) else options
    for path in dict.fromkeys(paths):
        reader = _Reader(inputs, path, lambda done: progress(done / len(paths)))
        if os.path.isdir(path):
            reader.read_folder()
        elif _is_package(path):
            reader.read_package(path)
        else:
            reader.read_named_file()
    return inputs


def _is_package(path: str) -> bool:
    return path.lower().endswith(_PACKAGE_ENDINGS)


class _Reader(NamedTuple):
    inputs: Inputs
    argument: str
    progress: Progress

    def fail(self, path: str, reason: object) -> None:
        self.inputs.unreadable.append(Unreadable(path, str(reason)))

    def read_named_file(self) -> None:
        try:
            if binary := read_file(self.argument):
                self.inputs.files.append(LooseFile(self.argument, binary, self.argument))
            elif not _stands_for_a_library(self.argument):
                raise Corrupt("not an ELF file, static archive, wheel or conda package")
        except Corrupt as error:
            self.fail(self.argument, error)

    def read_package(self, path: str) -> None:
        if path.lower().endswith(".whl"):
            from buildcfg.sources.wheel import read_wheel as read
        else:
            from buildcfg.sources.conda import read_conda as read
        try:
            with open_blob(path) as file:
                package = read(path, file, self.progress)
        except Corrupt as error:
            self.fail(path, error)
            return
        self.inputs.packages.append(package)
        for member in package.unreadable:
            self.fail(f"{path}/{member.path}", member.reason)

    def read_folder(self) -> None:
        found = dict(self.walk())
        packages = [path for path in found if _is_package(path)]
        paths = [path for path in found if not _is_package(path)]
        results = read_all(read_file, paths, [found[path] for path in paths], self.progress)
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, Corrupt):
                self.fail(path, result)
            elif result:
                self.inputs.files.append(LooseFile(path, result, self.argument))
        # Packages deep inside an installed tree are a download cache, not a part of it.
        is_installed = any(isinstance(result, Binary) for result in results)
        for path in packages:
            if not is_installed or os.path.samefile(os.path.dirname(path), self.argument):
                self.read_package(path)

    def walk(self) -> Iterator[tuple[str, int]]:
        """Each package and binary once, with its size. Links to folders are not followed."""
        folders, links, seen = [self.argument], [], set()

        def candidate(path: str, is_link: bool = False) -> Iterator[tuple[str, int]]:
            try:
                with open_blob(path) as file:
                    if _is_package(path) or is_binary(path, file.peek(0, HEAD_SIZE)):
                        status = os.fstat(file.fd)
                        if not is_link or (status.st_dev, status.st_ino) not in seen:
                            seen.add((status.st_dev, status.st_ino))
                            yield path, file.size
            except Corrupt as error:
                self.fail(path, error)

        while folders:
            folder = folders.pop()
            if "/CMakeFiles/buildcfg-" in folder:
                continue  # The stubs that flags.cmake makes for the linker are not the build's.
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError as error:
                self.fail(folder, f"cannot be read: {error.strerror}")
                continue
            folders += [e.path for e in reversed(entries) if e.is_dir(follow_symlinks=False)]
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    yield from candidate(entry.path)
                elif entry.is_symlink() and _leads_to_a_file(entry):
                    links.append(entry.path)
        for link in links:
            yield from candidate(link, is_link=True)


def _leads_to_a_file(link: "os.DirEntry[str]") -> bool:
    try:
        return link.is_file()
    except OSError as error:
        # Opening a link loop gives the message for it.
        return error.errno == errno.ELOOP


def _stands_for_a_library(path: str) -> bool:
    """A linker script, or an archive with no members, as link lines and `lib/*` name them."""
    with open_blob(path) as file:
        head = file.peek(0, 4096)
    return head == archive.MAGIC or (
        path.endswith((".so", ".a")) and (b"INPUT" in head or b"GROUP" in head)
    )
