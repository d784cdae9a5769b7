"""Finding one library, in the order of glibc's `_dl_map_object`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from buildcfg.elf.records import Binary
from buildcfg.facts.libraries import GLIBC_LIBRARIES, driver_library
from buildcfg.loader.libc import is_system_path, needs_musl
from buildcfg.loader.records import (
    Candidate,
    Environment,
    Folders,
    FoundBy,
    Link,
    Links,
    Loaded,
    SearchPath,
    Start,
)
from buildcfg.loader.tree import File, FileTree, in_package
from buildcfg.loader.variants import SUBFOLDER_NAMES, Systems, Variant

_TOKEN = re.compile(r"\$(ORIGIN|LIB|PLATFORM)(?![A-Za-z0-9_])|\$\{(ORIGIN|LIB|PLATFORM)\}")


class Search:
    def __init__(self, tree: FileTree, environment: Environment) -> None:
        self._tree = tree
        self.environment = environment
        self.variables_met: set[str] = set()
        """The tokens and subfolders so far that may give another machine another result."""
        self.variants = cache(Systems.variants)
        self.path_of = cache(self._path_of)
        self.shared_links: Callable[[tuple[Link, ...]], Links] = cache(Links)
        self.needs_musl = cache(needs_musl)
        self._first = cache(self._find_first)
        self._shared_path = cache(SearchPath)
        self._named = Folders(environment.search, FoundBy("search"))
        self._present = cache(self._list_present)
        self._subfolders_in = cache(self._list_subfolders)
        self._shipped: dict[str, list[File]] = defaultdict(list)
        for file in tree.given:
            if file.binary.kind == "library":
                for name in {file.name, file.library_name}:
                    self._shipped[name].append(file)

    def _path_of(
        self, file: File, location: str, start: Start, inherited: tuple[Folders, ...]
    ) -> SearchPath:
        """Equal paths are one object, so that most answers serve many processes."""
        binary = file.binary
        found_by = FoundBy("runpath" if binary.runpath else "rpath", file.name)
        folders = self.folders(file, location, binary.run_path, start.variant)
        if start.is_secure and binary.kind == "program":
            # With raised privileges, a program's $ORIGIN may lead only to the default folders.
            plain = [entry for entry in binary.run_path if "ORIGIN" not in entry]
            allowed = {*self.folders(file, location, plain, start.variant), *start.default_folders}
            folders = [folder for folder in folders if posixpath.normpath(folder) in allowed]
        real = dict.fromkeys(self._tree.resolve(folder) for folder in folders)
        own = Folders(tuple(folder for folder in real if folder is not None), found_by)
        if own.paths and not binary.runpath:
            inherited = (own, *(other for other in inherited if other.paths != own.paths))
        runpath = own if binary.runpath else None
        return self._shared_path(start, inherited, runpath, binary.skips_default_folders)

    def folders(
        self, file: File, location: str, entries: Sequence[str], variant: Variant
    ) -> list[str]:
        """The absolute paths that the entries of a run path stand for."""
        folders = []
        environment = self.environment
        for entry in entries:
            folder = self.expand(entry, location, variant)
            if file.package and (relocated := _conda_placeholder(folder)) is not None:
                folders.append("/".join(location.split("/")[:2]) + relocated)
            elif not folder.startswith("/"):
                if environment.working_folder and entries != ("",):
                    folders.append(posixpath.join(environment.working_folder, folder))
            elif in_package(folder) or not file.package or environment.is_machine:
                folders.append(folder)
        return folders

    def expand(self, text: str, location: str, variant: Variant) -> str:
        """The text with its $ORIGIN, $LIB and $PLATFORM filled in."""

        def value(match: re.Match[str]) -> str:
            token = match[1] or match[2]
            if token == "ORIGIN":
                return posixpath.dirname(location) or "/"
            self.variables_met.add(token)
            return variant.lib if token == "LIB" else variant.platform

        return _TOKEN.sub(value, text) if "$" in text else text

    def answer(self, name: str, user: Loaded) -> tuple[Candidate | None, str]:
        """The winner, and the location of any obstacle before it."""
        found, obstacle = None, ""
        if place := self.spelled_out(name, user):
            found, obstacle = self._first(place, user.path)
        return found or next(iter(self.shipped_elsewhere(name, user.file)), None), obstacle

    def spelled_out(self, name: str, user: Loaded) -> str | None:
        """The name or the absolute path to look for; None if the path leads nowhere."""
        if "/" not in name and "$" not in name:
            return name
        variant = user.path.start.variant
        expanded = self.expand(name, user.location, variant)
        if "/" in expanded:
            return next(iter(self.folders(user.file, user.location, [name], variant)), None)
        return expanded

    def _find_first(self, name: str, path: SearchPath) -> tuple[Candidate | None, str]:
        """The library that the search reaches, and anything before it at which glibc gives up."""
        obstacle = ""
        for met in self.walk(name, path):
            if isinstance(met, Candidate):
                return met, obstacle
            obstacle = obstacle or met
        return None, obstacle

    def walk(self, name: str, path: SearchPath) -> Iterator[Candidate | str]:
        """Each library of this name on the way, and the location of each thing that is none."""
        is_machines_own = name in GLIBC_LIBRARIES and not self.environment.is_machine
        for location, found_by in self._locations(name, path):
            if is_machines_own and is_system_path(self._tree.resolve(location) or ""):
                return
            if not (file := self._tree.find(location)):
                if self._tree.can_open(location):
                    yield location
            elif file.binary.machine == path.start.arch or file.binary.kind == "archive":
                loads = _can_load(file.binary, path.start.systems)
                yield self._candidate(file, location, found_by) if loads else location

    def shipped_copies(self, name: str, user: File) -> list[File]:
        """The given files of this name, wherever they lie; the nearest first."""
        copies = [f for f in self._shipped.get(name, ()) if f.binary.machine == user.binary.machine]
        if len(copies) > 1:
            copies.sort(key=lambda f: -len(posixpath.commonpath([f.location, user.location])))
        return copies

    def shipped_elsewhere(self, name: str, user: File) -> list[Candidate]:
        """Python packages often load such a copy themselves first, so it is judged as loaded."""
        if name in GLIBC_LIBRARIES or self.environment.is_machine or driver_library(name):
            return []
        found_by = FoundBy("shipped-elsewhere")
        return [Candidate(f, f.location, found_by) for f in self.shipped_copies(name, user)]

    def _candidate(self, file: File, location: str, found_by: FoundBy) -> Candidate:
        if found_by.kind == "library-path":
            module = self.environment.modules.get(posixpath.dirname(location), "")
            found_by = found_by._replace(module=module)
        return Candidate(file, location, found_by)

    def _locations(self, name: str, path: SearchPath) -> Iterator[tuple[str, FoundBy]]:
        start = path.start
        if "/" in name:
            yield name, FoundBy("path")
            return
        if name.startswith("ld-linux") and name in GLIBC_LIBRARIES:
            # The loader itself is there before any search begins.
            if start.interpreter:
                yield start.interpreter, FoundBy("cache")
            return
        lists = [start.library_path]
        # A program that opens a library has its libc already.
        if start.is_program or name != "libc.so.6":
            lists = [*lists, path.runpath] if path.runpath else [*path.rpaths, *lists]
        for folders, found_by in (*lists, self._named):
            for location in self._present(name, folders, start):
                yield location, found_by
        if not self.environment.is_machine:
            return
        skipped = tuple(f"{folder}/" for folder in start.default_folders)
        for location in self._cached(name, start):
            if not (path.skips_default_folders and location.startswith(skipped)):
                yield location, FoundBy("cache")
        if not path.skips_default_folders:
            for location in self._present(name, start.default_folders, start):
                yield location, FoundBy("default")

    def _list_present(self, name: str, folders: tuple[str, ...], start: Start) -> list[str]:
        """The locations in one list of folders at which something has this name."""
        locations = []
        for folder in folders:
            if subfolders := self._subfolders_in(folder, start):
                holding = [s for s in subfolders if self._tree.resolve(f"{folder}/{s}/{name}")]
                self.variables_met.update(holding)
                searched = (sub for sub in start.variant.subfolders if sub in holding)
                locations += [f"{folder}/{sub}/{name}" for sub in searched]
            if self._tree.resolve(f"{folder}/{name}") is not None:
                locations.append(f"{folder}/{name}")
            elif self._tree.is_loop(f"{folder}/{name}"):
                # Any error but a missing file ends the list.
                break
        return locations

    def _cached(self, name: str, start: Start) -> list[str]:
        """The cache's entries that suit the CPU. The loader tries only the best one."""
        ranks = {sub: rank for rank, sub in enumerate((*start.variant.subfolders, ""))}
        subfolders = {path: _subfolder_of(path) for path in start.cache.get(name, ())}
        self.variables_met.update(filter(None, subfolders.values()))
        suited = [path for path in subfolders if subfolders[path] in ranks]
        suited.sort(key=lambda path: ranks[subfolders[path]])
        return suited if suited and self._tree.resolve(suited[0]) else []

    def _list_subfolders(self, folder: str, start: Start) -> list[str]:
        """Those that exist, of all that any of the machines searches."""
        if not any(self._tree.resolve(f"{folder}/{name}") for name in SUBFOLDER_NAMES):
            return []
        variants = self.variants(start.systems, start.arch)
        searched = {sub for variant in variants for sub in variant.subfolders}
        return [sub for sub in searched if self._tree.resolve(f"{folder}/{sub}")]


def _can_load(binary: Binary, systems: Systems) -> bool:
    if binary.kind != "program":
        return binary.kind == "library"
    return binary.is_loadable or (systems.loads_pies and binary.segments[0].address == 0)


def _subfolder_of(location: str) -> str:
    """The end of a file's folder that ldconfig takes for a hardware capability."""
    legacy = "|".join(SUBFOLDER_NAMES[1:])
    match = re.search(rf"(/glibc-hwcaps/[^/]+|(?:/(?:{legacy}))+)/[^/]*$", location)
    return match[1][1:] if match else ""


def _conda_placeholder(folder: str) -> str | None:
    """What follows conda's build prefix, which the installer replaces with the real one."""
    match = re.match(r"/.*_placehold_placehold[^/]*(.*)", folder)
    return match[1] if match else None
