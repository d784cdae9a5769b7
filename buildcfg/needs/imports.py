"""The imports that a process leaves unbound, and the libraries that were meant to define them."""

import re
from collections.abc import Iterator
from itertools import chain, product, takewhile
from operator import eq

from buildcfg.elf.records import UNVERSIONED
from buildcfg.elf.symbols import symbol_key
from buildcfg.facts.libraries import is_system_library, is_system_symbol, stem
from buildcfg.facts.symbols import LIBCUDA, NVML, library_of
from buildcfg.loader import File, Link, Loaded, MissingSymbols, Process, SymbolResolver
from buildcfg.loader.libc import needs_musl
from buildcfg.needs.processes import is_python_extension
from buildcfg.vendors import openmp

_FEW = 8
PYTHON_PREFIXES = ("Py", "_Py")
_LLVM_RUNTIME = ("libc++", "libc++abi")
# Longer than the `_ZN` and the length with which any two C++ names may begin.
_SHORTEST_FAMILY = 5


def unbound_imports(
    process: Process, symbols: SymbolResolver, is_machine: bool
) -> Iterator[MissingSymbols]:
    """Without those that the system, the driver or an unseen Python is there to supply."""
    if not (found := list(symbols.missing(process))):
        return
    has_its_program = process.root.binary.kind == "program" or bool(process.interpreter)
    knows_python = process.root.binary.kind == "program" or _is_imported_by_its_python(process)
    has_openmp = any(map(openmp.named, process.not_found))
    linked = {link.name for each in process.loaded for link in each.links}

    def comes_from_outside(name: str) -> bool:
        return (
            (name.startswith(PYTHON_PREFIXES) and not knows_python)
            or (has_openmp and name.startswith(openmp.SYMBOL_PREFIXES))
            or library_of(name) in linked
            or (is_system_symbol(name) and not (is_machine and has_its_program))
        )

    for missing in found:
        names = [
            name for name in missing.names if missing.need.library or not comes_from_outside(name)
        ]
        if names:
            yield missing._replace(names=tuple(sorted(names)))


def _is_imported_by_its_python(process: Process) -> bool:
    """Python passes over a module whose name has the tag of another release."""
    if not process.interpreter or not is_python_extension(process.root):
        return False
    release = re.fullmatch(r"python3\.(\d+t?)", process.interpreter.name)
    tag = re.search(r"\.cpython-3(\w+)-", process.root.name)
    place = f"/{process.interpreter.name}/" in process.root.location
    suits = release and place and (not tag or tag[1] == release[1])
    return bool(suits) and any("Py_Initialize" in file.binary.exports for file in process.at_start)


def has_unseen_library(process: Process) -> bool:
    """Whether a library that was not found might define any name."""
    return needs_musl(process.root.binary) or not all(map(_is_well_known, process.not_found))


def _is_well_known(name: str) -> bool:
    """A library whose symbols can be told by their names."""
    is_a_runtime = is_system_library(name) or stem(name) in _LLVM_RUNTIME or openmp.named(name)
    return bool(is_a_runtime) or name in (LIBCUDA, NVML)


def own_links(user: Loaded) -> list[Link]:
    """Those that were found, apart from the libraries that nearly every file links."""
    links = (link for link in user.links if link.found_by.kind != "preload")
    return [link for link in links if link.file and not _is_well_known(link.name)]


def likely_sources(user: Loaded, names: tuple[str, ...]) -> list[File]:
    """The file's own libraries from which it gets the names that are most like the missing ones."""
    imports = {symbol_key(name): name for name in chain(*user.file.binary.imports.values())}
    wanted = {_family(name) for name in names[:_FEW]}

    def likeness(library: File) -> int:
        supplied = {_family(imports[key]) for key in imports.keys() & library.binary.exports}
        most = max((_shared_start(*pair) for pair in product(wanted, supplied)), default=0)
        return most if most >= _SHORTEST_FAMILY else 0

    scores = {link.file: likeness(link.file) for link in own_links(user) if link.file}
    return [library for library, score in scores.items() if score == max(scores.values())]


def _shared_start(one: str, other: str) -> int:
    """How many characters two names have in common before they first differ."""
    return sum(takewhile(bool, map(eq, one, other)))


def _family(name: str) -> str:
    """A method belongs with its class, whether or not it is const."""
    return name.replace("_ZNK", "_ZN", 1)[:40]


def lacks_a_whole_api(file: File, missing: tuple[str, ...]) -> bool:
    """A plugin does. A wrong release lacks a few symbols, or kin of those that it has."""
    resolved = set(file.binary.imports.get(UNVERSIONED, ())).difference(missing)
    families = {name[:4] for name in resolved}
    return len(missing) > max(_FEW, 2 * sum(name[:4] in families for name in missing))
