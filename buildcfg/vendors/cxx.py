"""The C++ standard libraries, and their ABIs."""

from collections.abc import Sequence
from typing import NamedTuple

from buildcfg.elf.symbols import symbol_key
from buildcfg.facts.cxx import ABI_PHRASES, Abi, string_abi, twins
from buildcfg.facts.libraries import stem
from buildcfg.loader import File

# std::locale::classic(), which no header defines.
_TELLING_EXPORTS = {"libstdc++": "_ZNSt6locale7classicEv", "libc++": "_ZNSt3__16locale7classicEv"}


def exports_libstdcxx(file: File) -> bool:
    return exported_library(file) == "libstdc++"


def standard_library(name: str) -> str | None:
    """libstdc++ or libc++, if the name is that of one."""
    return stem(name) if stem(name) in _TELLING_EXPORTS else None


def exported_library(file: File) -> str | None:
    """The C++ library that the file is, or whose static copy it offers to the whole process."""
    exports = file.binary.exports
    return next((name for name, symbol in _TELLING_EXPORTS.items() if symbol in exports), None)


class AbiMismatch(NamedTuple):
    names: tuple[str, ...]
    user_abi: Abi
    library: File
    library_abi: Abi


def proven_mismatch(names: Sequence[str], libraries: Sequence[File]) -> AbiMismatch | None:
    """A library that defines one of the names as libstdc++'s other ABI spells it."""
    others = {symbol_key(twin): (name, abi) for name in names for abi, twin in twins(name)}
    for library in libraries if others else ():
        if found := [others[key] for key in others.keys() & library.binary.exports]:
            theirs = min(abi for _, abi in found)
            ours: Abi = "old" if theirs == "new" else "new"
            proven = {name for name, abi in found if abi == theirs}
            hit = tuple(name for name in names if name in proven or string_abi(name) == ours)
            return AbiMismatch(hit, ours, library, theirs)
    return None


def likely_mismatch(names: Sequence[str], sources: Sequence[File]) -> AbiMismatch | None:
    """The names show an ABI of which the libraries that should define them show no sign."""
    libraries = [library for library in sources if library.binary.cxx_abis]
    shown = {name: string_abi(name) for name in names} if libraries else {}
    for abi in dict.fromkeys(filter(None, shown.values())):
        if not any(abi in library.binary.cxx_abis for library in libraries):
            hit = tuple(name for name in names if shown[name] == abi)
            theirs = next(each for each in ABI_PHRASES if each in libraries[0].binary.cxx_abis)
            return AbiMismatch(hit, abi, libraries[0], theirs)
    return None
