"""Binding imports to definitions, as `_dl_lookup_symbol_x` does."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, compress, product, repeat
from typing import NamedTuple

from buildcfg.elf.records import UNVERSIONED, VersionNeed
from buildcfg.elf.symbols import Exports, Names
from buildcfg.loader.records import Link, Links, Loaded, Process, distinct_loads
from buildcfg.loader.tree import File


class MissingSymbols(NamedTuple):
    """Strong imports of one file that nothing found in the process defines."""

    user: Loaded
    need: VersionNeed
    names: tuple[str, ...]
    defined_by: frozenset[File]
    """The files outside the process that do define them."""


@dataclass(slots=True)
class _Open:
    """A file's imports of one version, and the positions of those that are still to be bound."""

    need: VersionNeed
    keys: Sequence[int]
    positions: Sequence[int]

    def open_keys(self) -> Iterator[int]:
        return map(self.keys.__getitem__, self.positions)


_Definition = tuple[File, str, bool]


class SymbolResolver:
    """Works out once which files define each import, so that a process costs little."""

    def __init__(self, processes: Iterable[Process], others: Iterable[File] = ()) -> None:
        loads = distinct_loads(processes)
        imports = _left_by_own_libraries(loads)
        wanted = {key for groups in imports.values() for each in groups for key in each.open_keys()}
        definitions: dict[int, tuple[_Definition, ...]] = {}
        for file in dict.fromkeys([*imports, *others]):
            for key, version, is_default in file.binary.exports.definitions(wanted):
                definitions[key] = (*definitions.get(key, ()), (file, version, is_default))

        @cache
        def suppliers(candidates: tuple[_Definition, ...], wanted: str) -> frozenset[File]:
            return frozenset(
                file
                for file, version, is_default in candidates
                if (version in ("", wanted) if wanted else is_default)
            )

        self._groups: dict[File, list[tuple[VersionNeed, frozenset[File], Sequence[int]]]] = {}
        for file, opens in imports.items():
            self._groups[file] = []
            for each in opens:
                groups = defaultdict(list)
                for at in each.positions:
                    groups[definitions.get(each.keys[at], ())].append(at)
                for candidates, positions in groups.items():
                    files = suppliers(candidates, each.need.version)
                    # A program that copies a library's variable defines it too, but is no source.
                    files = files - {file} if file in files else files
                    self._groups[file].append((each.need, files, array("I", positions)))

    def missing(self, process: Process) -> Iterator[MissingSymbols]:
        whole = frozenset(process.files)
        pins_symbols = process.start.systems.pins_symbols
        for user in process.loaded:
            for need, suppliers, positions in self._groups.get(user.file, ()):
                scope = process.at_start if user.file in process.at_start else whole
                if need.library and pins_symbols:
                    scope = scope & _up_to(need.library, user, process)
                if scope.isdisjoint(suppliers) and need.library not in process.not_found:
                    names = list(user.file.binary.imports[need])
                    yield MissingSymbols(
                        user, need, tuple(names[at] for at in positions), suppliers
                    )


def _left_by_own_libraries(loads: list[Loaded]) -> dict[File, list[_Open]]:
    """Most imports are defined by a library that their file links in every process."""
    always: dict[File, set[tuple[str, File]]] = {}
    found: set[str] = set()
    for user in loads:
        links = {(link.name, link.file) for link in user.links if link.file}
        always[user.file] = always.get(user.file, links) & links
        found.update(name for name, _ in links)
    imports: dict[File, list[_Open]] = {}
    askers: dict[File, list[_Open]] = defaultdict(list)
    for file, links in always.items():
        imports[file] = []
        for need, names in file.binary.imports.items():
            # A version of a library that was never found, such as libc's, cannot be checked.
            if names.text and (need == UNVERSIONED or need.library in found):
                keys = _keys(names)
                imports[file].append(_Open(need, keys, range(len(keys))))
        for each, (name, library) in product(imports[file], links):
            if each.need.library in ("", name) and library is not file:
                askers[library].append(each)
    for library, asked in askers.items():
        _strike_defined(library.binary.exports, asked)
    return imports


def _strike_defined(exports: Exports, asked: list[_Open]) -> None:
    """A symbol that is defined in several versions may stay open, for the full lookup."""
    wanted = set(chain.from_iterable(each.open_keys() for each in asked))
    indexes = memoryview(exports.version_indexes).cast("H") or repeat(1)
    pairs = zip(exports, indexes, strict=False)
    index_of = dict(compress(pairs, map(wanted.__contains__, exports)))
    numbers = {version: number for number, version in exports.versions}
    for each in asked:
        version, keys = each.need.version, each.keys
        serving = {numbers.get(version, 1)} if version else {1, *numbers.values()}
        left = [at for at in each.positions if index_of.get(keys[at]) not in serving]
        each.positions = array("I", left)


def _keys(names: Names) -> Sequence[int]:
    return array("q", Exports.of(names.text.encode("latin-1").split(b"\0")[1:]).keys)


def _up_to(library: str, user: Loaded, process: Process) -> set[File]:
    """The files that are searched no later than this library."""
    named = next((link.file for link in user.links if link.name == library and link.file), None)
    files = process.files
    return {
        *process.at_start,
        *(files[: files.index(named) + 1] if named and named in files else files),
    }


def unmet_versions(user: File, links: Links) -> list[tuple[Link, list[VersionNeed]]]:
    """Each library that lacks symbol versions which this file asks of it."""
    unmet = []
    for link in links:
        needs = [need for need in user.binary.imports if need.library == link.name]
        if needs and link.file:
            defined = link.file.binary.exports.version_names
            if lacking := [need for need in needs if need.version not in defined and not need.weak]:
                unmet.append((link, lacking))
    return unmet
