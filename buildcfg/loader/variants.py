"""The parts of a search that depend on the CPU and on how glibc was built."""

from collections.abc import Iterator, Set
from itertools import compress, product
from typing import NamedTuple

from buildcfg.facts.cpus import LEVELS
from buildcfg.facts.tables import Version

_FIRST_WITH_INTEL_NAMES = (2, 26)
_FIRST_TO_REFUSE_PIES = _FIRST_TO_LET_SYMBOLS_MOVE = (2, 30)
_FIRST_WITH_HWCAPS = (2, 33)
_FIRST_WITHOUT_LEGACY = (2, 37)

SUBFOLDER_NAMES = ("glibc-hwcaps", "tls", "haswell", "avx512_1", "x86_64", "aarch64", "atomics")
"""The names with which a subfolder's path can begin."""


class Variant(NamedTuple):
    lib: str
    """The value of $LIB."""
    platform: str
    """The value of $PLATFORM."""
    subfolders: tuple[str, ...]
    """Searched in each folder before the folder itself, the best first."""

    def agrees_with(self, other: "Variant", met: Set[str]) -> bool:
        """Whether both give one result to searches that meet only these tokens and subfolders."""
        return (
            ("LIB" not in met or self.lib == other.lib)
            and ("PLATFORM" not in met or self.platform == other.platform)
            and [sub for sub in self.subfolders if sub in met]
            == [sub for sub in other.subfolders if sub in met]
        )


class Systems(NamedTuple):
    """The machines whose loaders count. By default that is every one."""

    lib: str | None = None
    """The value of $LIB, which each distribution chooses."""
    glibc: Version | None = None
    allows_newer_glibc: bool = True
    has_backports: bool = False
    """Whether an older glibc has the ways of 2.33, as that of RHEL 8 does."""
    cpu_levels: tuple[str, ...] = LEVELS
    is_intel: bool | None = None
    has_atomics: bool | None = None
    """Whether an aarch64 CPU has the atomic instructions of Armv8.1."""

    @property
    def loads_pies(self) -> bool:
        """Whether every one takes a position-independent program for a library."""
        return not self.allows_newer_glibc and self._is_before(_FIRST_TO_REFUSE_PIES)

    @property
    def pins_symbols(self) -> bool:
        """Whether any ends the search for a versioned symbol at the library named with it."""
        return self._is_before(_FIRST_TO_LET_SYMBOLS_MOVE)

    def _is_before(self, release: Version) -> bool:
        return bool(self.glibc and self.glibc < release and not self.has_backports)

    def variants(self, arch: str) -> list[Variant]:
        """The plainest first."""
        libs = [self.lib] if self.lib else ["lib64", f"lib/{arch}-linux-gnu", "lib"]
        oldest = self.glibc or (2, 17)
        changes = (_FIRST_WITHOUT_LEGACY, _FIRST_WITH_HWCAPS, _FIRST_WITH_INTEL_NAMES)
        newer = [each for each in changes if each > oldest and self.allows_newer_glibc]
        searches = (each for glibc in (*newer, oldest) for each in self._searches(arch, glibc))
        return [Variant(lib, *search) for search in dict.fromkeys(searches) for lib in libs]

    def _searches(self, arch: str, glibc: Version) -> Iterator[tuple[str, tuple[str, ...]]]:
        if arch != "x86_64":
            for has_atomics in _either(self.has_atomics):
                yield arch, _legacy(glibc, arch, ["atomics"] if has_atomics else [])
            return
        for level, is_intel in product(self.cpu_levels, _either(self.is_intel)):
            reached = LEVELS[1 : LEVELS.index(level) + 1]
            platform, capabilities = arch, []
            if glibc >= _FIRST_WITH_INTEL_NAMES:
                platform = "haswell" if is_intel and "x86-64-v3" in reached else arch
                capabilities = ["avx512_1", arch] if is_intel and level == LEVELS[-1] else [arch]
            has_hwcaps = glibc >= _FIRST_WITH_HWCAPS or self.has_backports
            hwcaps = [f"glibc-hwcaps/{each}" for each in reached if has_hwcaps]
            yield platform, (*reversed(hwcaps), *_legacy(glibc, platform, capabilities))


def _either(known: bool | None) -> tuple[bool, ...]:
    return (False, True) if known is None else (known,)


def _legacy(glibc: Version, platform: str, capabilities: list[str]) -> tuple[str, ...]:
    """Every selection of the names, in the order of glibc's `_dl_important_hwcaps`."""
    if glibc >= _FIRST_WITHOUT_LEGACY:
        return ()
    names = ["tls", platform, *capabilities]
    choices = product((True, False), repeat=len(names))
    return tuple(dict.fromkeys("/".join(compress(names, each)) for each in choices if any(each)))
