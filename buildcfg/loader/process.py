"""The processes that programs and libraries form, on each kind of machine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from buildcfg.elf.records import Binary
from buildcfg.loader.libc import needs_musl
from buildcfg.loader.loading import Choose, Loading
from buildcfg.loader.records import (
    Candidate,
    Environment,
    Folders,
    FoundBy,
    Loaded,
    Process,
    Start,
)
from buildcfg.loader.search import Search
from buildcfg.loader.tree import File, FileTree
from buildcfg.loader.variants import Variant

_NO_FILES: frozenset[File] = frozenset()


class Loader:
    def __init__(self, tree: FileTree, environment: Environment) -> None:
        self.tree = tree
        self.environment = environment
        self._search = Search(tree, environment)
        self.shipped_copies = self._search.shipped_copies
        self._start = cache(self._new_start)
        self._running = cache(self._run)
        self._plain_program = cache(lambda arch: File("", "/program", Binary("program", arch, 0)))

    def processes(
        self, files: Sequence[File], load: Callable[[File], list[Process]] | None = None
    ) -> list[Process]:
        """Those of each file that no other one loads, since a library may lean on its parent.

        `load` stands in for `load_everywhere`.
        """
        load = load or self.load_everywhere
        needed = {name for file in files for name in file.binary.needed}
        covered: set[File] = set()
        formed = []
        for file in sorted(files, key=lambda f: f.library_name in needed or f.name in needed):
            if file not in covered:
                for process in load(file):
                    formed.append(process)
                    covered.update(process.files)
        inner = {file for process in formed for file in process.files[1:]}
        kept: list[Process] = []
        covered.clear()
        for process in reversed(formed):
            # A root that a later process loads goes, unless the two need each other.
            if process.root not in inner or process.root not in covered:
                kept.insert(0, process)
                covered.update(process.files[1:])
        return sorted(kept, key=lambda process: process.root.path)

    def load_everywhere(
        self, entry: File, *, interpreter: File | None = None, choose: Choose | None = None
    ) -> list[Process]:
        """Each different process that the machines form. Nearly always there is one."""
        first, *others = self._variants(interpreter or entry)
        processes = [self.load(entry, interpreter=interpreter, choose=choose)]
        tried, met = [first], self._search.variables_met
        for variant in others if met else ():
            if not any(variant.agrees_with(other, met) for other in tried):
                tried.append(variant)
                new = self.load(entry, interpreter=interpreter, choose=choose, variant=variant)
                if all(new.outcome != process.outcome for process in processes):
                    processes.append(new)
        return processes

    def load(
        self,
        entry: File,
        *,
        interpreter: File | None = None,
        choose: Choose | None = None,
        variant: Variant | None = None,
    ) -> Process:
        """The process of one program or library.

        A library is opened by `interpreter`, or else by a program that adds nothing to the search.
        """
        arch = entry.binary.machine
        variant = variant or self._variants(interpreter or entry)[0]
        if entry.binary.kind == "program" and not interpreter:
            loading = self._run(entry, variant, choose)
        else:
            loading = self._running(interpreter or self._plain_program(arch), variant).copy(choose)
        program = loading.order[0]
        at_start = loading.at_start if interpreter else _NO_FILES
        root = loading.open(entry)
        others = [each for each in loading.order if each is not root]
        if root is not program and not interpreter:
            others.remove(program)
            if program.links:
                root = replace(root, links=self._search.shared_links((*program.links, *root.links)))
        return Process((root, *others), interpreter, at_start)

    def find(self, name: str, user: Loaded) -> Candidate | None:
        """The copy that wins when this file asks for a library."""
        return self._search.answer(name, user)[0]

    def candidates(self, name: str, user: Loaded) -> Iterator[Candidate]:
        """Every copy that the search passes, the winner first."""
        if place := self._search.spelled_out(name, user):
            met = self._search.walk(place, user.path)
            yield from (each for each in met if isinstance(each, Candidate))
        yield from self._search.shipped_elsewhere(name, user.file)

    def copies_passed(self, loads: Iterable[Loaded]) -> Iterator[File]:
        """Every library that these files' searches pass, whether it wins or loses."""
        searches = {
            (link.name, each.path): None for each in loads for link in each.links if link.file
        }
        for name, path in searches:
            met = () if "/" in name else self._search.walk(name, path)
            yield from (each.file for each in met if isinstance(each, Candidate))

    def obstacle(self, name: str, user: Loaded) -> str | None:
        """The location of something else of this name, such as a linker script or a program, that
        the search meets before any library. The real loader gives up there."""
        obstacle = self._search.answer(name, user)[1]
        kinds = (link.found_by.kind for link in user.links if link.name == name)
        return obstacle if obstacle and set(kinds) - {"already-loaded", "imported"} else None

    def run_path(self, file: File, location: str, entries: Sequence[str]) -> list[str]:
        """The absolute folders that the entries of a run path stand for, on any of the machines."""
        variants = self._variants(file)
        varies = any("LIB" in entry or "PLATFORM" in entry for entry in entries)
        folders = (
            folder
            for variant in (variants if varies else variants[:1])
            for folder in self._search.folders(file, location, entries, variant)
        )
        return list(dict.fromkeys(folders))

    def _environment_of(self, interpreter: str | None) -> Environment:
        environment = self.environment
        if interpreter and environment.of_interpreter:
            return environment.of_interpreter(interpreter)
        return environment

    def _variants(self, file: File) -> list[Variant]:
        systems = self._environment_of(file.binary.interpreter).systems
        return self._search.variants(systems, file.binary.machine)

    def _run(self, program: File, variant: Variant, choose: Choose | None = None) -> Loading:
        """A program with its preloads and libraries."""
        # $ORIGIN of a program counts from its real file, of a library from the name used.
        location = self.tree.resolve(program.location) or program.location
        has_origin = any("ORIGIN" in entry for entry in self.environment.library_path)
        start = self._start(
            variant,
            program.binary.machine,
            program.binary.interpreter,
            program.is_setuid and self.environment.is_machine,
            (location if has_origin else "/") if program.path else None,
        )
        is_static = program.path and not program.binary.interpreter
        preloads = [] if is_static or needs_musl(program.binary) else self._preloads(start)
        loading = Loading(self._search, start, choose)
        loading.run(program, location, preloads)
        return loading

    def _preloads(self, start: Start) -> list[tuple[str, FoundBy]]:
        lists = {
            "LD_PRELOAD": () if start.is_secure else self.environment.preload,
            "/etc/ld.so.preload": self.environment.preload_file,
        }
        return [
            (name, FoundBy("preload", source))
            for source, names in lists.items()
            for name in names
            if start.is_program or "ORIGIN" not in name
        ]

    def _new_start(
        self,
        variant: Variant,
        arch: str,
        interpreter: str | None,
        is_secure: bool,
        location: str | None,
    ) -> Start:
        """`location` is the program's, or None where that is unknown."""
        environment = self._environment_of(interpreter)
        entries = [e for e in environment.library_path if location or "ORIGIN" not in e]
        plain = self._plain_program(arch)
        folders = self._search.folders(plain, location or "", entries, variant)
        return Start(
            environment.systems,
            variant,
            arch,
            Folders(() if is_secure else tuple(folders), FoundBy("library-path")),
            environment.cache,
            environment.default_folders,
            environment.interpreter,
            is_program=location is not None,
            is_secure=is_secure,
        )
