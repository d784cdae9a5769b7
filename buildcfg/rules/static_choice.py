from collections.abc import Iterator

from buildcfg.facts.libraries import is_nvidias_own, stem
from buildcfg.loader import File
from buildcfg.rules import BUILDING, Context, Facts, Harm, Kind, Rule, Symptom, unset
from buildcfg.vendors import blas, cxx, openmp

_SHARED_STEMS = {
    "cudart": "libcudart",
    "nccl": "libnccl",
    "cudnn": "libcudnn",
    "libstdc++": "libstdc++",
}
_TELLING_EXPORTS = {"nccl": "ncclCommInitRank", "cudnn": "cudnnCreate"}

SHARED = Kind("shared", "needs {library}, but link.static lists {choice}")
STATIC = Kind("static", "holds a static {choice}, which link.static does not list")
EXPORTS_LIBSTDCXX = Kind(
    "exports-libstdc++",
    "exports its static libstdc++, which can capture the calls of other libraries",
    "Link with -Wl,--exclude-libs,libstdc++.a, or use the shared libstdc++.",
)


def check(context: Context) -> Facts:
    artifact, promised = context.artifact, context.profile.static
    if promised is None:
        yield unset("link.static")
    static_blas = {p.user for each in artifact.numerics for p in each.blas if p.is_static}
    for file in artifact.given:
        if not file.binary.is_linked or _is_a_vendors(file):
            continue
        if file.binary.kind == "library" and cxx.exports_libstdcxx(file):
            yield EXPORTS_LIBSTDCXX.fact("warning" if promised is None else "error", file)
        if promised is None:
            continue
        for choice, name in _shared(file):
            if choice in promised:
                yield SHARED.error(file, library=name, choice=choice)
        held = {*_static(file), *(["blas"] if file in static_blas else [])}
        for choice in sorted(held.difference(promised)):
            yield STATIC.error(file, choice=choice)


def _is_a_vendors(file: File) -> bool:
    name = file.library_name
    is_runtime = blas.named(name) or openmp.named(name) or stem(name) == "libstdc++"
    return bool(is_runtime) or is_nvidias_own(name)


def _shared(file: File) -> Iterator[tuple[str, str]]:
    if name := next(filter(blas.named, file.binary.needed), None):
        yield "blas", name
    for choice, library in _SHARED_STEMS.items():
        yield from ((choice, name) for name in file.binary.needed if stem(name) == library)


def _static(file: File) -> Iterator[str]:
    binary = file.binary
    yield from binary.marks.embedded.intersection(_SHARED_STEMS)
    yield from (choice for choice, name in _TELLING_EXPORTS.items() if name in binary.exports)


RULE = Rule(
    id="static-choice",
    stages=BUILDING,
    harm=Harm.BREAKS_A_PROMISE,
    summary="A library that is not linked the way the profile says",
    explanation="Once link.static is set, the libraries that it lists must be linked statically, "
    "and the other choices (cudart, nccl, cudnn, blas, libstdc++) shared. Vendors' own libraries "
    "are not judged. A static libstdc++ that a library exports is reported with any profile.",
    builder_fix="Build with the flags from `buildcfg gen`, or correct link.static.",
    user_fix="Import that package last, or use a build that hides its static libraries.",
    check=check,
    symptoms=(
        Symptom(
            r"(?:SIGSEGV|[Ss]egmentation fault|#\d+ ).{0,200}std::(?:codecvt|locale)",
            "A crash inside std::locale often means that one library exports a static libstdc++.",
            "Program received signal SIGSEGV in std::codecvt<char16_t>::do_unshift",
        ),
    ),
)
