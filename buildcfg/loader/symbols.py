"""Binding imports to definitions, as `_dl_lookup_symbol_x` does."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache
from itertools import chain, compress, filterfalse, product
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


class _Open:
    """A file's imports of one version, with the keys of those that are still to be bound."""

    __slots__ = ("_left", "names", "need")

    def __init__(self, need: VersionNeed, names: Names) -> None:
        self.need, self.names = need, names
        self._left: Sequence[int] | None = None

    @property
    def keys(self) -> Sequence[int]:
        if self._left is None:
            self._left = _keys(self.names)
        return self._left

    def strike(self, defined: Set[int]) -> None:
        self._left = array("q", filterfalse(defined.__contains__, self.keys)) or ()


_AT_ONCE = 2000
_Definition = tuple[File, str, bool]


class SymbolResolver:
    """Works out once which files define each import, so that a process costs little."""

    def __init__(self, processes: Iterable[Process], others: Iterable[File] = ()) -> None:
        loads = distinct_loads(processes)
        imports = _left_by_own_libraries(loads)
        wanted = {key for opens in imports.values() for each in opens for key in each.keys}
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
            for each in (each for each in opens if each.keys):
                groups, left = defaultdict(list), set(each.keys)
                for at, key in enumerate(_keys(each.names)):
                    if key in left:
                        groups[definitions.get(key, ())].append(at)
                for candidates, positions in groups.items():
                    files = suppliers(candidates, each.need.version)
                    # A program that copies a library's variable defines it too, but is no source.
                    files = files - {file} if file in files else files
                    group = each.need, files, array("I", positions)
                    self._groups.setdefault(file, []).append(group)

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
    always: dict[File, Sequence[Link]] = {}
    found: set[str] = set()
    for user in loads:
        found.update(link.name for link in user.links if link.file)
        if (links := always.setdefault(user.file, user.links)) is not user.links:
            answers = {link[:2] for link in user.links}
            always[user.file] = [link for link in links if link[:2] in answers]
    imports: dict[File, list[_Open]] = {}
    askers: dict[File, list[_Open]] = defaultdict(list)
    for file, links in always.items():
        # A version of a library that was never found, such as libc's, cannot be checked.
        imports[file] = [
            _Open(need, names)
            for need, names in file.binary.imports.items()
            if need == UNVERSIONED or need.library in found
        ]
        for each, (name, library, _) in product(imports[file], links):
            if library and each.need.library in ("", name) and library is not file:
                askers[library].append(each)
    for library, asked in askers.items():
        # In parts, so that the keys of ten thousand files are never held together.
        for start in range(0, len(asked), _AT_ONCE):
            _strike_defined(library.binary.exports, asked[start : start + _AT_ONCE])
    return imports


def _strike_defined(exports: Exports, asked: list[_Open]) -> None:
    """What is defined in an unusual way, as in a hidden version, stays for the full lookup."""
    wanted = set(chain.from_iterable(each.keys for each in asked))
    by_version: dict[str, set[int]] = defaultdict(set)
    if exports.versions:
        names = {1: "", **dict(exports.versions)}
        indexes = memoryview(exports.version_indexes).cast("H")
        pairs = zip(exports, indexes, strict=False)
        for key, index in compress(pairs, map(wanted.__contains__, exports)):
            if index in names:
                by_version[names[index]].add(key)
        by_version[""].update(*list(by_version.values()))
    elif wanted:
        by_version[""] = wanted.intersection(exports)
    for each in asked:
        if defined := by_version[each.need.version]:
            each.strike(defined)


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
