from collections.abc import Iterator
from functools import cache
from itertools import combinations

from buildcfg.elf.symbols import symbol_key
from buildcfg.facts.numerics import BLAS_TITLES
from buildcfg.findings import Finding
from buildcfg.loader import File
from buildcfg.profile import Profile
from buildcfg.requirements import Subject
from buildcfg.requirements.numerics import blas_calls
from buildcfg.rules._rule import Outcomes, Rule, Symptom

_MADE_BY_THE_LINKER = ("_init", "_fini", "_end", "_edata", "__bss_start")


def check(subject: Subject, profile: Profile) -> Outcomes:
    yield from _clashes(subject)
    promised = profile.blas_integers
    if promised is None:
        yield RULE.unset("blas.integers")
        return
    for numerics in subject.numerics:
        known = [provider for provider in numerics.blas if provider.integers]
        for provider in known:
            if provider.integers != promised:
                report = RULE.warning if numerics.is_spare else RULE.error
                yield report(
                    provider.user.path,
                    f"uses {BLAS_TITLES[provider.kind]} with {provider.integers}-bit integers "
                    f"({provider.evidence}), but the profile says {promised}",
                )
        settled = {provider.kind for provider in known}
        for provider in numerics.blas:
            if provider.kind in settled or (known and provider.kind == "generic"):
                continue
            settled.add(provider.kind)
            calls = blas_calls(provider.user)
            if calls and all(call.endswith(("64_", "_64")) for call in calls):
                if promised != 64:
                    message = f"calls {calls[0]}, with 64-bit integers, but the profile says 32"
                    yield RULE.error(provider.user.path, message)
            elif not numerics.is_spare:
                yield RULE.unsettled(
                    f"{provider.user.path}: nothing shows the integer width of "
                    f"{BLAS_TITLES[provider.kind]} ({provider.evidence})"
                )


def _clashes(subject: Subject) -> Iterator[Finding]:
    @cache
    def shared_names(first: File, second: File) -> int:
        common = set(first.binary.exports).intersection(second.binary.exports)
        return len(common.difference(map(symbol_key, _MADE_BY_THE_LINKER)))

    for numerics in subject.numerics:
        # Two interface layers of MKL are for mkl-layers to report.
        widths = {p.file: p for p in numerics.blas if p.file and p.integers}
        for (first, one), (second, other) in combinations(widths.items(), 2):
            differ = one.integers != other.integers and {one.kind, other.kind} != {"mkl"}
            if differ and (count := shared_names(first, second)):
                yield RULE.error(
                    numerics.process.root.path,
                    f"loads {first.name} ({one.integers}-bit integers) and {second.name} "
                    f"({other.integers}-bit), which both export {count} of the same names",
                    "Use one width, or a 64-bit build that hides or renames all its symbols.",
                )


RULE = Rule(
    id="blas-integers",
    summary="Another BLAS integer width than promised, or two widths under the same names",
    explanation="BLAS with 32-bit and with 64-bit integers often export the same names, so a "
    "mismatch links, loads and then gives wrong numbers. The width checked is the library's: no "
    "symbol shows the caller's, nor the one behind libmkl_rt, which the environment chooses.",
    cure="Link the BLAS of the promised width: set blas.integers and use `buildcfg gen`.",
    check=check,
    symptoms=(
        Symptom(
            r"On entry to \w+\s+parameter number\s+\d+ had an illegal value"
            r"|MKL ERROR: Parameter \d+ was incorrect on entry",
            "BLAS got a nonsense argument. Where the caller is known to be right, it and the "
            "library disagree about the integer width.",
            "** On entry to STRSM  parameter number  5 had an illegal value",
        ),
    ),
)
