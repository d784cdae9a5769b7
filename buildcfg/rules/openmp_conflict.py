import re
from collections.abc import Iterable
from itertools import combinations

from buildcfg.loader import File, Process
from buildcfg.needs.numerics import Numerics, Origin, Provider
from buildcfg.needs.processes import are_rival_builds, share_a_process
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom
from buildcfg.vendors import openmp

Entry = tuple[File, Provider]

_BOTH = "[, together with {beside}]: {first:library} and {second:library}"
_ONE_COPY = (
    "Share one copy. Two oversubscribe the CPUs, and under OMP_PROC_BIND or GOMP_CPU_AFFINITY the "
    "second gets one thread."
)
TWO_RUNTIMES = Kind("two-runtimes", "loads two OpenMP runtimes" + _BOTH)
ONE_SERVES_BOTH = Kind(
    "one-serves-both",
    "loads two OpenMP runtimes" + _BOTH + "; this works only while libgomp is searched last",
    user_fix="Do not preload libgomp, and import this before any package that loads libgomp "
    "globally, as torch does. Or install builds that share one runtime.",
)
TWO_COPIES = Kind(
    "two-copies",
    "loads two copies of one OpenMP runtime" + _BOTH,
    _ONE_COPY,
    "If you use both in one process, leave OMP_PROC_BIND and GOMP_CPU_AFFINITY unset, or install "
    "builds that share one runtime, as those of one conda channel do.",
)
MKL_MAY_CHOOSE = Kind(
    "mkl-may-choose",
    "loads what may be two OpenMP runtimes" + _BOTH,
    "libmkl_rt follows libgomp only from MKL 2022.1. Build with `buildcfg gen`, which pins its "
    "threading, or pass MKL's folder with --search to settle this.",
    "Set MKL_THREADING_LAYER=GNU.",
)
BEYOND_LIBGOMP = Kind(
    "beyond-libgomp",
    "calls {symbols} of LLVM's or Intel's runtime, but is linked to libgomp",
    "Link libomp or libiomp5, which serve GCC's code too; or use MKL's GNU layer.",
    varies=("symbols",),
)
PTHREADS_OPENBLAS = Kind(
    "pthreads-openblas",
    "uses OpenMP beside an OpenBLAS with threads of its own ({library}), which can hang when "
    "called from a parallel region",
    "Link an OpenBLAS built with USE_OPENMP=1, or a serial one.",
    "Set OPENBLAS_NUM_THREADS=1, or install an OpenBLAS that was built for OpenMP.",
    varies=("library",),
)


def check(context: Context) -> Facts:
    def share(first: File, second: File) -> bool:
        return share_a_process(first, second, context.artifact.named_folders)

    def representatives(kinds: Iterable[list[Entry]]) -> list[Entry]:
        is_opened = context.artifact.reach.may_be_opened_first
        firsts = (next((entry for entry in each if is_opened(entry[0])), None) for each in kinds)
        return list(filter(None, firsts))

    entries: dict[object, dict[object, list[Entry]]] = {}
    for numerics in context.artifact.numerics:
        if numerics.is_unused:
            continue
        root = numerics.process.root
        runtimes = {_identity(p): p for p in reversed(numerics.openmp)}
        for one, other in combinations(reversed(runtimes.values()), 2):
            if context.stage == "running" and _one_serves_both(numerics.process, one, other):
                yield ONE_SERVES_BOTH.warning(root, **_both(root, one, other, None))
            else:
                yield from _pair(root, one, other, None, is_one_process=True)
        yield from _pthreads_openblas(numerics)
        yield from _beyond_libgomp(numerics)
        if root.binary.kind == "library" and len(runtimes) == 1:
            for provider in runtimes.values():
                # A process loads one library of a SONAME, however many packages ship it.
                identity = (provider.kind, _soname(provider) or provider.user)
                identity = ("", "") if provider.may_be_any_runtime else identity
                kind_of_entry = (root.argument, share(root, root))
                entries.setdefault(identity, {}).setdefault(kind_of_entry, []).append(
                    (root, provider)
                )
    # One pair of entry libraries stands for each pair of runtimes.
    for firsts, seconds in combinations(entries.values(), 2):
        pairs = [
            (first, second)
            for first in representatives(firsts.values())
            for second in representatives(seconds.values())
            if not are_rival_builds(first[0], second[0])
            and first[0].binary.machine == second[0].binary.machine
        ]
        pairs.sort(key=lambda pair: not share(pair[0][0], pair[1][0]))
        for (first, one), (second, other) in pairs[:1]:
            yield from _pair(first, one, other, second.name, share(first, second))


def _identity(provider: Provider) -> object:
    if provider.may_be_any_runtime:
        return "conda"
    return provider.file.identity if provider.file else _soname(provider)


def _soname(provider: Provider) -> str:
    """Empty for a runtime that is linked statically."""
    if provider.file:
        return "" if provider.is_static else provider.file.library_name
    # `libgomp.so.1.0.0` is the file behind the link `libgomp.so.1`.
    return re.sub(r"^(\w+\.so\.\d+)[.\d]*$", r"\1", provider.name)


def _one_serves_both(process: Process, one: Provider, other: Provider) -> bool:
    """LLVM's and Intel's runtimes have GCC's entry points too, and the first to be loaded wins."""
    files = [each.file for each in (one, other) if each.name and not each.opened_by_mkl]
    loaded = [file for file in process.files if file in files]
    if len(loaded) < 2 or not process.at_start.isdisjoint(loaded[1:]):
        return False
    first, second = (one, other) if one.file is loaded[0] else (other, one)
    is_gnu_last = first.kind in ("llvm", "intel") and second.kind == "gnu"
    return is_gnu_last and "GOMP_parallel" in loaded[0].binary.exports


def _both(root: File, one: Provider, other: Provider, beside: str | None) -> dict[str, object]:
    def origin(provider: Provider) -> Origin:
        return provider.origin._replace(user=None if provider.user is root else provider.user.name)

    return {"first": origin(one), "second": origin(other), "beside": beside}


def _pair(
    root: File, one: Provider, other: Provider, beside: str | None, is_one_process: bool
) -> Facts:
    both = _both(root, one, other, beside)
    if one.kind == other.kind:
        # A shipped copy answers for an external library of the same name.
        are_two_files = one.file and other.file and not beside
        if _soname(one) != _soname(other) or are_two_files or not _soname(one):
            yield TWO_COPIES.warning(root, **both)
    elif not (one.is_certain and other.is_certain):
        yield MKL_MAY_CHOOSE.warning(root, **both)
    else:
        is_sure = is_one_process and not (one.may_be_any_runtime or other.may_be_any_runtime)
        yield TWO_RUNTIMES.fact("error" if is_sure else "warning", root, **both)


def _beyond_libgomp(numerics: Numerics) -> Facts:
    runtimes = [provider for provider in numerics.openmp if not provider.opened_by_mkl]
    if runtimes and all(each.kind == "gnu" and not each.may_be_any_runtime for each in runtimes):
        for file in numerics.process.files:
            if calls := openmp.calls_beyond_libgomp(file):
                yield BEYOND_LIBGOMP.error(file, symbols=calls)


def _pthreads_openblas(numerics: Numerics) -> Facts:
    for blas in numerics.blas if numerics.openmp else ():
        if blas.kind != "openblas" or not blas.file or not blas.name:
            continue
        has_own_threads = blas.file.binary.imports_matching("pthread_create")
        if has_own_threads and not openmp.calls(blas.file):
            yield PTHREADS_OPENBLAS.warning(blas.user, library=blas.name)


RULE = Rule(
    id="openmp-conflict",
    stages=BUILDING | RUNNING,
    harm=Harm.FAILS_IN_USE,
    summary="Two OpenMP runtimes in one process, MKL's choice included",
    explanation="Each runtime takes itself for the only one. Mixed, they abort, hang, or give "
    "wrong numbers with no message: FindBLAS with FindOpenMP under GCC puts MKL's Intel layer on "
    "libgomp. Files named together, and the extension modules of a wheel, count as one process. "
    "Two copies of one runtime, or a pthreads OpenBLAS under OpenMP, are a warning. So, in "
    "`doctor` and `matrix`, is libgomp behind a runtime that takes all its calls.",
    builder_fix="Choose one with openmp.runtime and build every part with the flags from "
    "`buildcfg gen`.",
    user_fix="Install builds that share one OpenMP runtime, as those of one conda channel do.",
    check=check,
    reads_target=False,
    symptoms=(
        Symptom(
            r"OMP: Error #15|Found Intel OpenMP .{0,40} and LLVM OpenMP"
            r"|MKL_THREADING_LAYER=INTEL is incompatible with libgomp",
            "Two OpenMP runtimes are loaded. KMP_DUPLICATE_LIB_OK only hides the message.",
            "OMP: Error #15: Initializing libomp.so.5, but found libiomp5.so already initialized.",
        ),
        Symptom(
            r"OpenBLAS Warning : Detect OpenMP Loop",
            "An OpenBLAS with threads of its own was called from an OpenMP region.",
            "OpenBLAS Warning : Detect OpenMP Loop and this application may hang.",
        ),
    ),
)
