"""The paths that a user names, to the binaries and packages in them."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.parallel import DEFAULTS, ReadOptions, Task, run_tasks
from buildcfg.elf.records import Binary, Package, TextFile
from buildcfg.findings import Unreadable
from buildcfg.sources.contents import PACKAGE_ENDINGS, Contents
from buildcfg.sources.folder import Walk, file_tasks
from buildcfg.sources.named import read_named

if TYPE_CHECKING:
    from buildcfg.sources.image.unpack import Image

# How much longer than a plain file each format takes to read, for the same size on disk.
_CONDA_COST, _BZIP2_COST = 5, 60


class LooseFile(NamedTuple):
    path: str
    binary: Binary
    argument: str
    """The path that the user named: this file, or a folder above it."""


@dataclass
class Inputs:
    files: list[LooseFile] = field(default_factory=list)
    packages: list[Package] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    """What is damaged, and what the user named but cannot be judged."""
    skipped: list[Unreadable] = field(default_factory=list)
    """What looks like code or a package, inside a folder or package, but was not judged."""
    texts: list[TextFile] = field(default_factory=list)
    """The pkg-config and CMake package files on disk. Each package has its own."""
    options: ReadOptions = DEFAULTS
    """How these were read, and so how to read the libraries that they need."""
    image: "Image | None" = None
    """The image in whose temporary folder the files lie."""

    def extend(self, other: "Inputs") -> None:
        self.files += other.files
        self.packages += other.packages
        self.unreadable += other.unreadable
        self.skipped += other.skipped
        self.texts += other.texts


class _Source(NamedTuple):
    """Some loose files, or one package. `gather` turns the results of its tasks into Inputs."""

    path: str
    tasks: Sequence[Task[Any]]
    gather: Callable[[list[Any]], Inputs]


def read_inputs(paths: Sequence[str], options: ReadOptions = DEFAULTS) -> Inputs:
    """One bad file does not stop the others; it is listed as unreadable or skipped."""
    sources = {path: list(_sources(path)) for path in dict.fromkeys(paths)}
    tasks = [task for each in sources.values() for source in each for task in source.tasks]
    results = iter(run_tasks(tasks, options))
    inputs, empty = Inputs(options=options._replace(progress=DEFAULTS.progress)), []
    for argument, each in sources.items():
        found = Inputs()
        for source in each:
            found.extend(_gathered(source, list(islice(results, len(source.tasks)))))
        if os.path.isdir(argument):
            # A folder's archives of data or sources are of no interest.
            found.packages = [p for p in found.packages if p.files or _is_native(p, argument)]
            if not (found.files or found.packages or found.unreadable):
                empty.append(argument)
        if not (found.files or any(package.files for package in found.packages)):
            found.unreadable, found.skipped = found.unreadable + found.skipped, []
        inputs.extend(found)
    # Where no path has anything, the caller says so once.
    if inputs.files or any(package.files for package in inputs.packages):
        reason = "nothing to check: it holds no ELF file, static archive or package"
        inputs.unreadable += [Unreadable(folder, reason) for folder in empty]
    return inputs


def _is_native(package: Package, folder: str) -> bool:
    """Whether a package with no binaries may still belong with those that have some."""
    is_on_top = os.path.samefile(os.path.dirname(package.path), folder)
    is_portable = set(package.platforms) <= {"any", "noarch"}
    return bool(package.platforms and is_on_top) or not is_portable


def _sources(argument: str) -> Iterator[_Source]:
    if _is_package(argument) and not os.path.isdir(argument):
        yield _package_source(argument)
    elif not os.path.isdir(argument):
        task = Task(partial(read_named, argument), _size(argument))
        yield _Source(argument, [task], partial(_loose, argument))
    else:
        walk = Walk(argument)
        packages: list[str] = []

        def loose_files() -> Iterator[tuple[str, int]]:
            for path, size in walk:
                if _is_package(path) and not _is_plain_tarball(path, argument):
                    packages.append(path)
                else:
                    yield path, size

        tasks = list(file_tasks(loose_files()))
        yield _Source(argument, tasks, lambda parts: _loose(argument, [*parts, walk.problems]))
        yield from (_package_source(path) for path in packages if not _is_unpacked_beside(path))


def _is_package(path: str) -> bool:
    return path[-8:].lower().endswith(PACKAGE_ENDINGS)


def _is_plain_tarball(path: str, top: str) -> bool:
    """Deep in a tree, a `.tar.bz2` is conda's only if its name has a version and a build."""
    folder, name = os.path.split(path)
    return name.endswith(".bz2") and name.count("-") < 2 and not os.path.samefile(folder, top)


def _is_unpacked_beside(path: str) -> bool:
    """conda's cache keeps each download next to a folder with the same content."""
    folder = path.removesuffix(".conda").removesuffix(".tar.bz2")
    return os.path.isfile(f"{folder}/info/repodata_record.json")


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except (OSError, ValueError):
        return 0


def _package_source(path: str) -> _Source:
    if path.lower().endswith(".whl"):
        from buildcfg.sources.wheel import Wheel

        try:
            wheel = Wheel(path)
        except Corrupt as error:
            failed = _failed(path, error)
            return _Source(path, [], lambda _: failed)
        return _Source(path, wheel.tasks, lambda parts: _packaged(wheel.package(_merged(parts))))
    from buildcfg.sources.conda import read_conda

    cost = _size(path) * (_CONDA_COST if path.lower().endswith(".conda") else _BZIP2_COST)
    return _Source(path, [Task(partial(read_conda, path), cost)], lambda parts: _packaged(*parts))


def _gathered(source: _Source, results: list[Any]) -> Inputs:
    try:
        for result in results:
            if isinstance(result, Corrupt):
                raise result
        return source.gather(results)
    except Corrupt as error:
        return _failed(source.path, error)


def _failed(path: str, error: Corrupt) -> Inputs:
    return Inputs(unreadable=[Unreadable(path, str(error))])


def _merged(parts: list[Contents]) -> Contents:
    contents = Contents()
    for part in parts:
        contents.extend(part)
    return contents


def _loose(argument: str, parts: list[Contents]) -> Inputs:
    contents = _merged(parts)
    files = [LooseFile(path, binary, argument) for path, binary in contents.binaries]
    return Inputs(files, [], contents.unreadable, contents.skipped, contents.texts)


def _packaged(package: Package) -> Inputs:
    unreadable, skipped = (
        [Unreadable(f"{package.path}/{member.path}", member.reason) for member in members]
        for members in (package.unreadable, package.skipped)
    )
    return Inputs([], [package], unreadable, skipped)
