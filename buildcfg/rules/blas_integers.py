from functools import cache
from itertools import combinations

from buildcfg.elf.symbols import symbol_key
from buildcfg.loader import File
from buildcfg.needs.numerics import Numerics
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom, unset
from buildcfg.vendors import blas

_MADE_BY_THE_LINKER = ("_init", "_fini", "_end", "_edata", "__bss_start")

OTHER_WIDTH = Kind(
    "other-width",
    "uses {blas:library} with {integers}-bit integers, but the profile says {promised}",
)
WIDE_CALLS = Kind("wide-calls", "calls {symbols}, with 64-bit integers, but the profile says 32")
UNKNOWN_WIDTH = Kind("unknown-width", "nothing shows the integer width of {blas:library}")
CALLERS_WIDTH = Kind(
    "callers-width",
    "calls {blas:library}, which has the promised {integers}-bit integers; no file shows which "
    "width the caller was compiled for",
    "Nothing, if it was built under this profile.",
    "Nothing, if it was built for that width.",
)
TWO_WIDTHS = Kind(
    "two-widths",
    "loads {first} ({first_integers}-bit integers) and {second} ({second_integers}-bit), which "
    "both export {shared_names} of the same names",
    "Use one width, or a 64-bit build that hides or renames all its symbols.",
)


def check(context: Context) -> Facts:
    yield from _clashes(context.artifact.numerics)
    if promised := context.profile.blas_integers:
        for numerics in context.artifact.numerics:
            yield from _against(promised, numerics)
    else:
        yield unset("blas.integers")


def _against(promised: int, numerics: Numerics) -> Facts:
    known = [provider for provider in numerics.blas if provider.integers]
    for provider in known:
        user, evidence = provider.user, {"blas": provider.origin, "integers": provider.integers}
        if provider.integers != promised:
            report = OTHER_WIDTH.warning if numerics.is_unused else OTHER_WIDTH.error
            yield report(user, promised=promised, **evidence)
        elif provider.name and user.argument and not blas.named(user.library_name):
            yield CALLERS_WIDTH.note(user, **evidence)
    settled = {provider.kind for provider in known}
    for provider in numerics.blas:
        if provider.kind in settled or (known and provider.kind == "generic"):
            continue
        settled.add(provider.kind)
        calls = blas.calls(provider.user)
        if calls and all(map(blas.is_64_bit_call, calls)):
            if promised != 64:
                yield WIDE_CALLS.error(provider.user, symbols=calls)
        elif not numerics.is_unused:
            yield UNKNOWN_WIDTH.undecided(provider.user, blas=provider.origin)


def _clashes(processes: list[Numerics]) -> Facts:
    @cache
    def shared_names(first: File, second: File) -> int:
        common = set(first.binary.exports).intersection(second.binary.exports)
        return len(common.difference(map(symbol_key, _MADE_BY_THE_LINKER)))

    for numerics in processes:
        widths = {p.file: p for p in numerics.blas if p.file and p.integers}
        for (first, one), (second, other) in combinations(widths.items(), 2):
            # Two interface layers of MKL are for mkl-layers to report.
            differ = one.integers != other.integers and {one.kind, other.kind} != {"mkl"}
            if differ and (count := shared_names(first, second)):
                yield TWO_WIDTHS.error(
                    numerics.process.root,
                    first=first.name,
                    first_integers=one.integers,
                    second=second.name,
                    second_integers=other.integers,
                    shared_names=count,
                )


RULE = Rule(
    id="blas-integers",
    stages=BUILDING | RUNNING,
    harm=Harm.FAILS_IN_USE,
    summary="Another BLAS integer width than promised, or two widths under the same names",
    explanation="BLAS with 32-bit and with 64-bit integers often export the same names, so a "
    "mismatch links, loads and then gives wrong numbers. The width checked is the library's: no "
    "symbol shows the caller's, nor the one behind libmkl_rt, which the environment chooses.",
    builder_fix="Link the BLAS of the promised width: set blas.integers and use `buildcfg gen`.",
    user_fix="Install builds that agree on the integer width, or keep them in separate processes.",
    check=check,
    reads_target=False,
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
