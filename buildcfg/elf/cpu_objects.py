"""What x86-64 objects ask of the CPU. Until they are linked, little says which code always runs."""

from collections.abc import Sequence

from buildcfg.elf import structure
from buildcfg.elf.blob import CHUNK, Blob
from buildcfg.elf.cpu_code import CpuCode, CpuNeed, Use
from buildcfg.elf.cpu_hints import ASKS_ABOUT_THE_CPU, CPUID, hints, noted_needs
from buildcfg.elf.symbols import Names
from buildcfg.facts.cpu_names import names_a_cpu

_SHT_NOTE, _SHF_EXECINSTR = 7, 0x4
_SMALL = 8192
_MOST_DECODED = 8 << 20


class ObjectCpu:
    def __init__(self) -> None:
        self._noted: set[CpuNeed] = set()
        self._uses: dict[str, Use] = {}
        self._plain = self._newer = 0
        """Members with only baseline code or a CPU's name, and the other members."""
        self._has_cpuid = self._has_sse = False
        self._decoded = 0

    def read(self, file: Blob, sections: Sequence[structure.RawSection], member: str) -> None:
        pieces = []
        for _, kind, flags, _, offset, size, _, _, align, _ in sections:
            if kind == _SHT_NOTE and size:
                self._noted.update(noted_needs(file.read(offset, size, "note"), align))
            elif kind == structure.SHT_PROGBITS and flags & _SHF_EXECINSTR:
                pieces.append(file.read(offset, min(size, CHUNK // 4), "code"))
        whole = b"".join(pieces)
        may_test = not self._has_cpuid and CPUID.search(whole)
        if not may_test and next(hints(whole, thorough=len(whole) <= _SMALL), None) is None:
            self._plain += 1
        elif self._decoded > _MOST_DECODED and self._uses and not may_test:
            self._newer += not names_a_cpu(member)
        else:
            self._decode(pieces, member)

    def _decode(self, pieces: list[bytes], member: str) -> None:
        from buildcfg.elf import x86

        self._decoded += sum(map(len, pieces))
        instructions = [each for piece in pieces for each in x86.distinct(x86.decode(piece))]
        self._has_cpuid |= any(map(x86.is_cpuid, instructions))
        self._has_sse |= x86.has_sse(instructions)
        uses = x86.uses(instructions)
        self._plain += not uses
        self._newer += bool(uses) and not names_a_cpu(member)
        for feature, use in uses.items():
            self._uses.setdefault(feature, use._replace(place=member))

    def merge(self, other: "ObjectCpu") -> None:
        self._noted |= other._noted
        self._uses = other._uses | self._uses
        self._plain += other._plain
        self._newer += other._newer
        self._has_cpuid |= other._has_cpuid
        self._has_sse |= other._has_sse

    def result(self, undefined: Names) -> CpuCode:
        asks = self._has_cpuid or undefined.matching(ASKS_ABOUT_THE_CPU)
        # One object may hold both the test and every version of a function.
        has_baseline = self._plain >= self._newer or (self._newer == 1 and self._has_sse)
        noted = {need.feature for need in self._noted}
        unsure = [use for feature, use in sorted(self._uses.items()) if feature not in noted]
        return CpuCode(tuple(sorted(self._noted)), () if asks and has_baseline else tuple(unsure))
