"""Telling the newer instructions that always run from those that run only after a test."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, zip_longest

from buildcfg.elf import structure, x86
from buildcfg.elf.blob import CHUNK
from buildcfg.elf.code import Code, spread
from buildcfg.elf.cpu_code import CpuCode, CpuNeed, Evidence, Use
from buildcfg.elf.cpu_hints import ASKS_ABOUT_THE_CPU, CPUID, hints
from buildcfg.elf.symbols import Names
from buildcfg.facts.cpu_names import names_a_cpu

Uses = dict[str, Use]
"""An example for each feature."""

_ENOUGH = 8
_MOST_FUNCTIONS = 300
_MOST_INSTRUCTIONS = 30_000
_SLICES = 32


class _Tally:
    """Functions by the encoding of their vector instructions. A compiler uses only one."""

    def __init__(self) -> None:
        self.avx = self.sse = 0
        self.uses: Uses = {}

    def add(self, function: x86.Function) -> None:
        self.avx += "avx" in function.uses
        self.sse += function.has_sse and "avx" not in function.uses
        self.uses = function.uses | self.uses

    def is_avx(self, ratio: int) -> bool:
        return self.avx >= max(_ENOUGH, ratio * self.sse)

    def is_sse(self) -> bool:
        return self.sse >= _ENOUGH + 4 * self.avx


def judge(
    code: Code, entries: list[int], exports: Mapping[str, int], imports: Iterable[Names], seen: Uses
) -> CpuCode:
    """`entries` are `main` or `PyInit_*`. A plain library has none, and `exports` speak for it.

    `seen` are the features that a first look has found.
    """
    general = [address for name, address in exports.items() if not names_a_cpu(name)]
    in_turn = chain.from_iterable(zip_longest(general, spread(code.constructors, 48)))
    roots = [*entries, *filter(None, in_turn)]
    reached, sampled = _reached(code, roots), _Tally()
    if not reached.is_avx(2) and not reached.is_sse():
        for address in code.functions(200):
            sampled.add(x86.function_at(code, address))
    is_avx = reached.is_avx(2) or sampled.is_avx(5)
    has_sse = bool(reached.sse or sampled.sse)

    evidence: Evidence = "throughout"
    if not _asks_about_the_cpu(code, imports):
        evidence, unsure = "untested", seen | _merged(_slices(code, CHUNK))
        # Beside code for older CPUs, or under a CPU's name, a caller may be the one who picks.
        is_choice = len(general) < len(exports) or ("avx" in unsure and has_sse)
        sure = _on_untested_path(code, general) if is_choice and not is_avx else unsure
        if len(general) < len(exports) and not is_avx:
            unsure = {}
    elif is_avx:
        sure, unsure = _in_avx_file(code, roots)
        sure = {"avx": (sampled.uses | reached.uses)["avx"]} | sure
        unsure |= reached.uses
    else:
        sure, unsure = {}, _widespread_sse(code)
        if not has_sse:
            unsure |= _on_untested_path(code, general)

    # Of thousands of constructors, the walk must get to the likely ones before its limit.
    constructors = sorted(code.constructors, key=lambda at: not any(hints(code.read(at, 512))))
    at_start = _on_untested_path(code, [*entries, *constructors])
    needs = {feature: CpuNeed(feature, evidence, use) for feature, use in sure.items()}
    needs |= {feature: CpuNeed(feature, "start-up", use) for feature, use in at_start.items()}
    return CpuCode(tuple(needs.values()), tuple(unsure.values()))


def features_at(code: Code, places: Iterable[int]) -> Uses:
    return x86.uses(filter(None, (x86.instruction_over(code, place) for place in places)))


def _on_untested_path(code: Code, roots: list[int]) -> Uses:
    return x86.uses(x86.untested_path(code, roots, _MOST_INSTRUCTIONS))


def _reached(code: Code, roots: list[int]) -> _Tally:
    """The functions that direct calls lead to, nearest first."""
    pending, seen, tally = deque(roots), set[int](), _Tally()
    while pending and len(seen) < _MOST_FUNCTIONS and not tally.is_sse():
        if (address := pending.popleft()) not in seen and any(address in r for r in code.ranges):
            seen.add(address)
            function = x86.function_at(code, address)
            tally.add(function)
            pending += function.calls
    return tally


def _in_avx_file(code: Code, roots: list[int]) -> tuple[Uses, Uses]:
    """What else a file that is built for AVX needs, and what it may need.

    A compiler's flag shows in the roots themselves and all over the file. Code that is picked
    at run time stands together.
    """
    sure = _merged(x86.function_at(code, root).uses for root in roots)
    sure |= _on_untested_path(code, roots)
    slices = list(_slices(code, CHUNK // 8))
    counts = Counter(feature for each in slices for feature in each)
    unsure = {}
    for feature, use in _merged(slices).items():
        if counts[feature] >= max(_ENOUGH, 0.75 * counts["avx"], len(slices) / 2):
            sure.setdefault(feature, use)
        elif counts[feature] >= max(_ENOUGH / 2, 0.4 * counts["avx"]):
            unsure[feature] = use
    return sure, unsure


def _widespread_sse(code: Code) -> Uses:
    """The features of x86-64-v2, if they stand in most of the file, away from any AVX."""
    found, misses = [], 0
    for uses in _slices(code, CHUNK // 32, thorough=False):
        if uses and "avx" not in uses:
            found.append(uses)
        elif (misses := misses + 1) > 0.4 * _SLICES:
            return {}
    return _merged(found) if len(found) >= max(_ENOUGH, 1.5 * misses) else {}


def _merged(parts: Iterable[Uses]) -> Uses:
    return {feature: use for part in parts for feature, use in part.items()}


def _slices(code: Code, most: int, thorough: bool = True) -> Iterator[Uses]:
    """The features in the first `most` bytes of each of about 32 equal parts of the code."""
    size = max(4096, sum(map(len, code.ranges)) // _SLICES + 1)
    for each in code.ranges:
        for start in range(0, len(each), size):
            # Hints are sampled by their first bytes, which keeps the rare kinds.
            kinds: dict[bytes, list[int]] = {}
            for address, content in _chunks(code, [each[start : start + size][:most]]):
                for at in hints(content, thorough):
                    kinds.setdefault(content[at : at + 2], []).append(address + at)
            samples = (spread(places, 12 if thorough else 2) for places in kinds.values())
            yield features_at(code, chain.from_iterable(samples))


def _chunks(code: Code, ranges: Iterable[range]) -> Iterator[tuple[int, bytes]]:
    for addresses in ranges:
        for address in addresses[::CHUNK]:
            yield address, code.read(address, min(CHUNK, addresses.stop - address) + 8)


def _asks_about_the_cpu(code: Code, imports: Iterable[Names]) -> bool:
    if any(names.matching(ASKS_ABOUT_THE_CPU) for names in imports):
        return True
    for address, content in _chunks(code, code.ranges):
        found = spread([match.start() for match in CPUID.finditer(content)], 200)
        if any(x86.is_cpuid(x86.instruction_over(code, address + at)) for at in found):
            return True
    loads = (s for s in code.segments if s.type == structure.PT_LOAD)
    loaded = [range(load.address, load.address + load.file_size) for load in loads]
    return any(b"/proc/cpuinfo" in content for _, content in _chunks(code, loaded))
