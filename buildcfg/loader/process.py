"""Forming processes, in the order of glibc's `_dl_map_object_deps`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from buildcfg.elf.records import Binary
from buildcfg.loader.libc import is_musl_libc, needs_musl
from buildcfg.loader.records import (
    NOWHERE,
    Candidate,
    Environment,
    Folders,
    FoundBy,
    Link,
    Links,
    Loaded,
    Process,
    Start,
)
from buildcfg.loader.search import Search
from buildcfg.loader.tree import File, FileTree
from buildcfg.loader.variants import Variant

Choose = Callable[[str, Loaded, Candidate | None], Candidate | None]
"""Given a name, its user and the winner of the search, answers with the copy to load."""

_NO_FILES: frozenset[File] = frozenset()
_ALREADY_LOADED = FoundBy("already-loaded")


@dataclass
class _State:
    """A process while it loads."""

    choose: Choose | None = None
    order: list[Loaded] = field(default_factory=list)
    by_identity: dict[object, Loaded] = field(default_factory=dict)
    by_name: dict[str, Link] = field(default_factory=dict)
    linked: set[Loaded] = field(default_factory=set)
    at_start: frozenset[File] = frozenset()

    def copy(self, choose: Choose | None) -> "_State":
        return _State(
            choose,
            [*self.order],
            {**self.by_identity},
            {**self.by_name},
            {*self.linked},
            self.at_start,
        )


class Loader:
    def __init__(self, tree: FileTree, environment: Environment) -> None:
        self.tree = tree
        self.environment = environment
        self._search = Search(tree, environment)
        self.shipped_copies = self._search.shipped_copies
        self._shared_links: Callable[[tuple[Link, ...]], Links] = cache(Links)
        self._needs_musl = cache(needs_musl)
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
        *later: File,
        interpreter: File | None = None,
        choose: Choose | None = None,
        variant: Variant | None = None,
    ) -> Process:
        """One process that starts with `entry` and then opens the `later` files in turn.

        A library is opened by `interpreter`, or else by a program that adds nothing to the search.
        """
        arch = entry.binary.machine
        variant = variant or self._variants(interpreter or entry)[0]
        if entry.binary.kind == "program" and not interpreter:
            state = self._run(entry, variant, choose)
        else:
            state = self._running(interpreter or self._plain_program(arch), variant).copy(choose)
        program = state.order[0]
        at_start = state.at_start if interpreter else _NO_FILES
        root, *_ = [self._open(state, file, program) for file in (entry, *later)]
        others = [each for each in state.order if each is not root]
        if root is not program and not interpreter:
            others.remove(program)
            if program.links:
                root = replace(root, links=self._shared_links((*program.links, *root.links)))
        return Process((root, *others), interpreter, at_start)

    def find(self, name: str, user: Loaded) -> Candidate | None:
        """The copy that wins when this file asks for a library."""
        return self._answer(name, user)[0]

    def candidates(self, name: str, user: Loaded) -> Iterator[Candidate]:
        """Every copy that the search passes, the winner first."""
        if place := self._spelled_out(name, user):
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
        obstacle = self._answer(name, user)[1]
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

    def _run(self, program: File, variant: Variant, choose: Choose | None = None) -> _State:
        """A program with its preloads and libraries."""
        state = _State(choose)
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
        main = self._add(state, program, location, None, start, ())
        preloads = []
        is_static = program.path and not program.binary.interpreter
        for name, source in (
            () if is_static or needs_musl(program.binary) else self._preloads(start)
        ):
            link = self._link(state, name, main, is_optional=True)
            if link.file:
                preloads.append(link._replace(found_by=FoundBy("preload", source)))
        self._link_all(state, 0)
        main.links = self._shared_links((*preloads, *main.links))
        state.at_start = frozenset(each.file for each in state.order)
        return state

    def _preloads(self, start: Start) -> list[tuple[str, str]]:
        """Each name, with the place that lists it."""
        listed = [(name, "LD_PRELOAD") for name in self.environment.preload if not start.is_secure]
        listed += [(name, "/etc/ld.so.preload") for name in self.environment.preload_file]
        return [each for each in listed if start.is_program or "ORIGIN" not in each[0]]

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

    def _open(self, state: _State, file: File, program: Loaded) -> Loaded:
        """As dlopen does it when the program calls it."""
        if loaded := state.by_identity.get(file.identity):
            return loaded if loaded.file is file else replace(loaded, file=file)
        path = program.path
        loaded = self._add(state, file, file.location, None, path.start, path.rpaths)
        self._link_all(state, len(state.order) - 1)
        return loaded

    def _add(
        self,
        state: _State,
        file: File,
        location: str,
        parent: Loaded | None,
        start: Start,
        rpaths: tuple[Folders, ...],
    ) -> Loaded:
        loaded = Loaded(file, location, parent, self._search.path_of(file, location, start, rpaths))
        state.by_identity[file.identity] = loaded
        state.order.append(loaded)
        if (soname := file.binary.soname) and soname not in state.by_name:
            state.by_name[soname] = Link(soname, file, _ALREADY_LOADED)
        return loaded

    def _link_all(self, state: _State, position: int) -> None:
        """Breadth first, from this position on."""
        order = state.order
        while position < len(order):
            user = order[position]
            if user in state.linked:
                position += 1
                continue
            state.linked.add(user)
            binary, names = user.file.binary, user.file.binary.needed
            if self._needs_musl(binary):
                # musl searches in another way, and only a package's own run paths work alike.
                names = () if self.environment.is_machine else names
                names = tuple(name for name in names if not is_musl_libc(name))
            links = [state.by_name.get(name) or self._link(state, name, user) for name in names]
            if binary.filters or binary.auxiliaries:
                links += self._link_filters(state, user)
            user.links = self._shared_links(tuple(links))

    def _link_filters(self, state: _State, user: Loaded) -> Iterator[Link]:
        """The libraries that a filter stands for come just before it, unless they are earlier."""
        binary, order = user.file.binary, state.order
        for name in (*binary.filters, *binary.auxiliaries):
            link = self._link(state, name, user, is_optional=name not in binary.filters)
            if link.file or name in binary.filters:
                yield link
            filtee = link.file and state.by_identity[link.file.identity]
            if filtee and order.index(filtee) > order.index(user):
                order.remove(filtee)
                order.insert(order.index(user), filtee)

    def _link(self, state: _State, name: str, user: Loaded, is_optional: bool = False) -> Link:
        key = self._spelled_out(name, user) or name
        if known := state.by_name.get(key):
            return known._replace(name=name)
        found, obstacle = self._answer(name, user)
        if state.choose and (chosen := state.choose(name, user, found)) != found:
            found, obstacle = chosen, ""
        if not found or (obstacle and is_optional):
            return Link(name, None, NOWHERE)
        loaded = state.by_identity.get(found.file.identity) or self._add(
            state, found.file, found.location, user, user.path.start, user.path.rpaths
        )
        state.by_name[key] = Link(key, loaded.file, _ALREADY_LOADED)
        return Link(name, loaded.file, found.found_by)

    def _answer(self, name: str, user: Loaded) -> tuple[Candidate | None, str]:
        """The winner, and the location of any obstacle before it."""
        found, obstacle = None, ""
        if place := self._spelled_out(name, user):
            found, obstacle = self._search.first(place, user.path)
        return found or next(iter(self._search.shipped_elsewhere(name, user.file)), None), obstacle

    def _spelled_out(self, name: str, user: Loaded) -> str | None:
        """The name or the absolute path to look for; None if the path leads nowhere."""
        if "/" not in name and "$" not in name:
            return name
        variant = user.path.start.variant
        expanded = self._search.expand(name, user.location, variant)
        if "/" in expanded:
            return next(iter(self._search.folders(user.file, user.location, [name], variant)), None)
        return expanded
