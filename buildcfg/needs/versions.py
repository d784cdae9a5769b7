"""The symbol versions that files need of the system's libraries."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from buildcfg.facts.libraries import GLIBC_ABI_VERSIONS, GLIBC_LIBRARIES
from buildcfg.facts.tables import Version, parse_version
from buildcfg.loader import File
from buildcfg.loader.libc import needs_musl

_RELR = "GLIBC_ABI_DT_RELR"


class VersionNeed(NamedTuple):
    family: str
    """GLIBC, GLIBCXX, CXXABI or GCC."""
    version: Version
    name: str
    """As the file spells it, such as GLIBC_2.34."""
    library: str
    symbols: Iterable[str]


def version_needs(file: File) -> list[VersionNeed]:
    """Newest first within each family. glibc's own files, and those for musl, need nothing."""
    if file.library_name in GLIBC_LIBRARIES or needs_musl(file.binary):
        return []
    needs = [
        VersionNeed(*known, need.version, need.library, symbols)
        for need, symbols in file.binary.imports.items()
        if not need.weak and (known := _family_and_version(need.version))
    ]
    if "relr" in file.binary.features and (file.binary.kind == "library" or file.binary.needed):
        # Not every linker adds the version that guards against an older loader.
        needs.append(VersionNeed("GLIBC", GLIBC_ABI_VERSIONS[_RELR], _RELR, "libc.so.6", ()))
    return sorted(needs, key=lambda need: need[:4], reverse=True)


@cache
def _family_and_version(name: str) -> tuple[str, Version] | None:
    if match := re.fullmatch(r"(GLIBC|GLIBCXX|CXXABI|GCC)_([0-9]{1,4}(\.[0-9]{1,4})*)", name):
        return match[1], parse_version(match[2])
    return ("GLIBC", GLIBC_ABI_VERSIONS[name]) if name in GLIBC_ABI_VERSIONS else None


def above(needs: list[VersionNeed], family: str, floor: Version) -> list[VersionNeed]:
    return [need for need in needs if need.family == family and need.version > floor]


def symbols_of(needs: list[VersionNeed]) -> list[str]:
    return [symbol for need in needs for symbol in sorted(need.symbols)]
