"""Binding imports to definitions, as `_dl_lookup_symbol_x` does."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from buildcfg.elf.records import UNVERSIONED, VersionNeed
from buildcfg.elf.symbols import symbol_key
from buildcfg.loader.records import Loaded, Process
from buildcfg.loader.tree import File


class MissingSymbols(NamedTuple):
    """Strong imports of one file that nothing found in the process defines."""

    user: Loaded
    need: VersionNeed
    names: tuple[str, ...]
    defined_by: frozenset[File]
    """The files outside the process that do define them."""


class SymbolResolver:
    """Works out once which files define each import, so that a process costs little."""

    def __init__(self, processes: Iterable[Process], others: Iterable[File] = ()) -> None:
        loaded = [each for process in processes for each in process.loaded]
        found = {link.name for each in loaded for link in each.links if link.file}
        users = dict.fromkeys(each.file for each in loaded)
        # A version of a library that was never found, such as libc's, cannot be checked.
        imports = [
            (file, need, names)
            for file in users
            for need, names in file.binary.imports.items()
            if need == UNVERSIONED or need.library in found
        ]
        wanted = {symbol_key(name) for _, _, names in imports for name in names}
        definitions: dict[int, tuple[tuple[File, str, bool], ...]] = {}
        shared: dict[object, tuple[tuple[File, str, bool], ...]] = {}
        for file in dict.fromkeys([*users, *others]):
            for key, version, is_default in file.binary.exports.definitions(wanted):
                extended = (*definitions.get(key, ()), (file, version, is_default))
                definitions[key] = shared.setdefault(extended, extended)
        del wanted, shared

        self._groups: dict[File, list[tuple[VersionNeed, frozenset[File], Sequence[int]]]]
        self._groups = defaultdict(list)
        sets: dict[frozenset[File], frozenset[File]] = {}
        for file, need, names in imports:
            groups = defaultdict(list)
            for position, name in enumerate(names):
                groups[definitions.get(symbol_key(name), ())].append(position)
            for candidates, group in groups.items():
                suppliers = frozenset(
                    supplier
                    for supplier, version, is_default in candidates
                    if supplier is not file
                    and (version in ("", need.version) if need.version else is_default)
                )
                self._groups[file].append(
                    (need, sets.setdefault(suppliers, suppliers), array("I", group))
                )

    def missing(self, process: Process) -> Iterator[MissingSymbols]:
        scope = set(process.files)
        for loaded in process.loaded:
            for need, suppliers, positions in self._groups.get(loaded.file, ()):
                if scope.isdisjoint(suppliers) and need.library not in process.not_found:
                    imports = list(loaded.file.binary.imports[need])
                    names = tuple(imports[position] for position in positions)
                    yield MissingSymbols(loaded, need, names, suppliers)
