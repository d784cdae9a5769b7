"""Telling the newer instructions that always run from those that run only after a test."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from itertools import chain, zip_longest
from typing import NamedTuple

from buildcfg.elf import x86
from buildcfg.elf.blob import CHUNK
from buildcfg.elf.code import Code, spread
from buildcfg.elf.cpu_code import CpuCode, CpuNeed, Evidence, Uses
from buildcfg.elf.cpu_hints import hints
from buildcfg.elf.cpu_scan import asks_about_the_cpu, features_by_part, merged, widespread_sse
from buildcfg.elf.symbols import Names
from buildcfg.elf.x86_paths import Unavoidable, untested_path
from buildcfg.facts.cpu_names import names_a_cpu

_ENOUGH = 8
_MOST_FUNCTIONS = 300
_MOST_INSTRUCTIONS = 30_000


class _Tally:
    """Functions by the encoding of their vector instructions. A compiler uses only one."""

    def __init__(self) -> None:
        self.avx = self.sse = 0
        self.has_cpuid = False
        self.uses: Uses = {}

    def add(self, function: x86.Function) -> None:
        self.avx += "avx" in function.uses
        # The code that asks about the CPU is often the compiler's own, built for the baseline.
        self.sse += function.has_sse and "avx" not in function.uses and not function.has_cpuid
        self.has_cpuid |= function.has_cpuid
        self.uses = function.uses | self.uses

    def is_avx(self, ratio: int) -> bool:
        return self.avx >= max(_ENOUGH, ratio * self.sse)

    def is_sse(self) -> bool:
        return self.sse >= _ENOUGH + 4 * self.avx


class _Survey(NamedTuple):
    """A first look at the functions of a file."""

    code: Code
    exports: list[int]
    """The sampled exports that are not named for a CPU."""
    named_share: float
    """The share of those that are."""
    roots: list[int]
    reached: _Tally
    """What the roots call."""
    sampled: _Tally
    """Functions from all over the file, where those reached are too few to tell."""

    @property
    def is_avx(self) -> bool:
        return self.reached.is_avx(2) or self.sampled.is_avx(5)

    @property
    def has_sse(self) -> bool:
        return bool(self.reached.sse or self.sampled.sse)


def judge(
    code: Code, entries: list[int], exports: Mapping[str, int], imports: Iterable[Names], seen: Uses
) -> CpuCode:
    """`entries` are `main` or `PyInit_*`. A plain library has none, and `exports` speak for it.

    `seen` are the features that a first look has found.
    """
    survey = _survey(code, entries, exports)
    evidence: Evidence = "throughout"
    if not (survey.reached.has_cpuid or asks_about_the_cpu(code, imports)):
        evidence = "untested"
        sure, unsure = _without_a_test(survey, seen | merged(features_by_part(code, CHUNK)))
    elif survey.is_avx:
        sure, unsure = _built_for_avx(survey)
    else:
        sure, unsure = _built_for_sse(survey)
    # Of thousands of constructors, the walk must get to the likely ones before its limit.
    constructors = sorted(code.constructors, key=lambda at: not any(hints(code.read(at, 512))))
    at_start = _on_untested_path(code, [*entries, *constructors])
    if survey.reached.uses:
        at_start |= merged(map(Unavoidable(code), [*entries, *constructors]))
    needs = {feature: CpuNeed(feature, evidence, use) for feature, use in sure.items()}
    needs |= {feature: CpuNeed(feature, "start-up", use) for feature, use in at_start.items()}
    return CpuCode(tuple(needs.values()), tuple(unsure.values()))


def _survey(code: Code, entries: list[int], exports: Mapping[str, int]) -> _Survey:
    general = [address for name, address in exports.items() if not names_a_cpu(name)]
    in_turn = chain.from_iterable(zip_longest(general, spread(code.constructors, 48)))
    roots = [*entries, *filter(None, in_turn)]
    reached, sampled = _reached(code, roots), _Tally()
    if not reached.is_avx(2) and not reached.is_sse():
        for address in code.functions(200):
            sampled.add(x86.function_at(code, address))
    named_share = 1 - len(general) / len(exports) if exports else 0
    return _Survey(code, general, named_share, roots, reached, sampled)


def _without_a_test(survey: _Survey, held: Uses) -> tuple[Uses, Uses]:
    """What a file that cannot test the CPU needs, and what it may need. Only a caller can test."""
    if survey.named_share > (0.5 if survey.is_avx else 0.1):
        return _on_untested_path(survey.code, survey.exports), {}
    if "avx" in held and survey.has_sse and not survey.is_avx:
        return _on_untested_path(survey.code, survey.exports), held
    return held, {}


def _built_for_avx(survey: _Survey) -> tuple[Uses, Uses]:
    """A compiler's flag shows in the roots and all over the file. Picked code stands together."""
    code, roots = survey.code, survey.roots
    sure = {"avx": (survey.sampled.uses | survey.reached.uses)["avx"]}
    sure |= merged(x86.function_at(code, root).uses for root in roots)
    sure |= _on_untested_path(code, roots)
    unsure = dict(survey.reached.uses)
    parts = list(features_by_part(code, CHUNK // 8))
    counts = Counter(feature for each in parts for feature in each)
    for feature, use in merged(parts).items():
        if counts[feature] >= max(_ENOUGH, 0.75 * counts["avx"], len(parts) / 2):
            sure.setdefault(feature, use)
        elif counts[feature] >= max(_ENOUGH / 2, 0.4 * counts["avx"]):
            unsure[feature] = use
    return sure, unsure


def _built_for_sse(survey: _Survey) -> tuple[Uses, Uses]:
    """The usual file that dispatches, or one that is too small to show what it is built for."""
    by_export = list(map(Unavoidable(survey.code), survey.exports if survey.reached.uses else ()))
    in_some = merged(by_export)
    sure = {name: use for name, use in in_some.items() if all(name in each for each in by_export)}
    unsure = widespread_sse(survey.code)
    # It tests the CPU, but no code for one without AVX is to be seen.
    if not survey.has_sse and ("avx" in in_some or survey.sampled.avx >= 2):
        unsure["avx"] = (survey.sampled.uses | in_some)["avx"]
    return sure, unsure


def _on_untested_path(code: Code, roots: list[int]) -> Uses:
    return x86.uses(untested_path(code, roots, _MOST_INSTRUCTIONS))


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
