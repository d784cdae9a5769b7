"""Finding libraries, in the order of glibc's `_dl_map_object`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from buildcfg.facts.libraries import GLIBC_LIBRARIES, driver_library
from buildcfg.loader.records import (
    NOWHERE,
    Candidate,
    Environment,
    FoundBy,
    Link,
    Links,
    Loaded,
    Process,
    Rpaths,
)
from buildcfg.loader.tree import File, FileTree, in_package

UNREACHABLE = "its name alone"
ALREADY_LOADED = "being loaded already"


class Loader:
    def __init__(self, tree: FileTree, environment: Environment) -> None:
        self.tree = tree
        self.environment = environment
        self._answers: dict[object, Candidate | None] = {}
        self._links: dict[tuple[Link, ...], Links] = {}
        self._rpaths = cache(self._inherit_rpaths)
        self._shipped: dict[str, list[File]] = defaultdict(list)
        for file in tree.given:
            if file.binary.kind == "library":
                for name in {file.name, file.library_name}:
                    self._shipped[name].append(file)

    def load(self, *entries: File) -> Process:
        """One process that starts with the first file and then opens the others in turn."""
        loaded: dict[File, Loaded] = {}
        by_name: dict[str, File] = {}
        queue: list[Loaded] = []

        def add(file: File, location: str, parent: Loaded | None) -> None:
            if file not in loaded:
                rpaths = self._rpaths(file, location, parent.rpaths if parent else ())
                loaded[file] = Loaded(file, location, parent, rpaths)
                queue.append(loaded[file])
                if file.binary.soname:
                    by_name.setdefault(file.binary.soname, file)

        def link(name: str, user: Loaded) -> Link:
            if name in by_name:
                return Link(name, by_name[name], FoundBy("already-loaded"))
            found = self.find(name, user)
            if not found:
                return Link(name, None, NOWHERE)
            add(found.file, found.location, user)
            by_name[name] = found.file
            return Link(name, found.file, found.found_by)

        for entry in entries:
            # $ORIGIN of a program counts from its real file, of a library from the name used.
            is_program = entry.binary.kind == "program"
            add(entry, (is_program and self.tree.resolve(entry.location)) or entry.location, None)
            preloads = self.environment.preload if entry is entries[0] else ()
            preloaded = [
                link(name, loaded[entry])._replace(found_by=FoundBy("preload")) for name in preloads
            ]
            for user in queue:
                links = [link(name, user) for name in user.file.binary.needed]
                if user.file is entry:
                    links[:0] = [preload for preload in preloaded if preload.file]
                # Thousands of processes in a prefix share these.
                user.links = self._links.setdefault(tuple(links), Links(links))
            queue.clear()
        return Process(tuple(loaded.values()))

    def find(self, name: str, user: Loaded) -> Candidate | None:
        """The copy that wins when this file asks for a library."""
        key = (name, user.location, () if user.file.binary.runpath else user.rpaths)
        if key not in self._answers:
            self._answers[key] = next(self.candidates(name, user), None)
        return self._answers[key]

    def candidates(self, name: str, user: Loaded) -> Iterator[Candidate]:
        """Every copy that the search passes, the winner first."""
        machine = user.file.binary.machine
        if not self.environment.is_machine and name in GLIBC_LIBRARIES:
            return
        for location, found_by in self._places(name, user):
            file = self.tree.find(location)
            if file and file.binary.kind == "library" and file.binary.machine == machine:
                yield Candidate(file, location, found_by)
        if not self.environment.is_machine and not driver_library(name):
            # Python packages often load such a copy themselves first, so it is judged as loaded.
            for file in self.shipped_copies(name, user.file):
                yield Candidate(file, file.location, FoundBy("shipped-elsewhere"))

    def obstacle(self, name: str, user: Loaded) -> str | None:
        """A file of this name that is no ELF, such as a linker script, and that the search meets
        before any library. The loader gives up there."""
        for location, _ in self._places(name, user):
            if file := self.tree.find(location):
                if file.binary.machine == user.file.binary.machine:
                    return None if file.binary.is_linked else location
            elif self.tree.is_plain_file(location):
                return location
        return None

    def shipped_copies(self, name: str, user: File) -> list[File]:
        """The given files of this name, wherever they lie; the nearest first."""
        copies = [f for f in self._shipped.get(name, ()) if f.binary.machine == user.binary.machine]
        return sorted(copies, key=lambda f: -len(posixpath.commonpath([f.location, user.location])))

    def run_path(self, file: File, location: str, entries: Sequence[str]) -> list[str]:
        """The absolute folders that the entries of a run path stand for."""
        folders = []
        machine = file.binary.machine
        for entry in entries:
            expanded = [_substitute(entry, "ORIGIN", posixpath.dirname(location))]
            if "$" in expanded[0]:
                libs = ("lib64", f"lib/{machine}-linux-gnu", "lib")
                platform = _substitute(expanded[0], "PLATFORM", machine)
                expanded = list(dict.fromkeys(_substitute(platform, "LIB", lib) for lib in libs))
            for folder in expanded:
                if file.package and (relocated := _conda_placeholder(folder)) is not None:
                    folders.append("/".join(location.split("/")[:2]) + relocated)
                elif not folder.startswith("/"):
                    if self.environment.working_folder and entries != ("",):
                        folders.append(posixpath.join(self.environment.working_folder, folder))
                elif in_package(folder) or not file.package or self.environment.is_machine:
                    folders.append(folder)
        return folders

    def _inherit_rpaths(self, file: File, location: str, inherited: Rpaths) -> Rpaths:
        """Each real folder once, so that a file's search is the same in most processes."""
        own = map(self.tree.resolve, self.run_path(file, location, file.binary.rpath))
        owners = {folder: file.name for folder in own if folder is not None}
        return (*owners.items(), *(pair for pair in inherited if pair[0] not in owners))

    def _places(self, name: str, user: Loaded) -> Iterator[tuple[str, FoundBy]]:
        file, environment = user.file, self.environment
        if "/" in name:
            yield from (
                (path, FoundBy("path")) for path in self.run_path(file, user.location, [name])
            )
            return
        if not file.binary.runpath:
            for folder, owner in user.rpaths:
                yield f"{folder}/{name}", FoundBy("rpath", owner)
        for folder in self.run_path(file, user.location, environment.library_path):
            module = environment.modules.get(folder, "")
            yield f"{folder}/{name}", FoundBy("library-path", module=module)
        for folder in self.run_path(file, user.location, file.binary.runpath):
            yield f"{folder}/{name}", FoundBy("runpath", file.name)
        for folder in environment.search:
            yield f"{folder}/{name}", FoundBy("search")
        skipped = tuple(f"{folder}/" for folder in environment.default_folders)
        for path in environment.cache.get(name, ()):
            if not (file.binary.skips_default_folders and path.startswith(skipped)):
                yield path, FoundBy("cache")
        if not file.binary.skips_default_folders:
            for folder in environment.default_folders:
                yield f"{folder}/{name}", FoundBy("default")


def _substitute(entry: str, token: str, value: str) -> str:
    return re.sub(rf"\${token}(?![A-Za-z0-9_])|\$\{{{token}\}}", lambda _: value, entry)


def _conda_placeholder(folder: str) -> str | None:
    """What follows conda's build prefix, which the installer replaces with the real one."""
    match = re.match(r"/.*_placehold_placehold[^/]*(.*)", folder)
    return match[1] if match else None
