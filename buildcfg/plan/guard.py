"""The guard's table: what becomes of each library that a link names."""

from collections.abc import Iterator
from typing import NamedTuple

from buildcfg.plan.model import Decisions, Plan
from buildcfg.vendors.blas import TITLES

# Shell patterns for a library's name, without `lib` and its extension.
_MKL_THREADS = ("mkl_gnu_thread", "mkl_intel_thread", "mkl_tbb_thread", "mkl_pgi_thread")
_MKL_LAYERS = ("mkl_core", "mkl_sequential", *_MKL_THREADS)
# For each vendor, the names that mean 32-bit integers unless a build says otherwise, and those
# that mean 64.
_BLAS_NAMES = {
    "mkl": (("mkl_rt", "mkl_intel_lp64", "mkl_gf_lp64"), ("mkl_intel_ilp64", "mkl_gf_ilp64")),
    "openblas": (("openblas", "openblas[op]", "openblas*-r0*"), ("openblas*64", "openblas*64_")),
    "blis": (("blis", "blis-mt"), ("blis64", "blis64-mt")),
    "armpl": (("armpl", "armpl_mp", "armpl_lp64*"), ("armpl_ilp64*",)),
    "nvpl": (("nvpl_blas_lp64*",), ("nvpl_blas_ilp64*",)),
    "atlas": (("atlas", "[st]atlas", "f77blas"), ()),
    "generic": (("blas", "flexiblas"), ("blas64", "flexiblas64")),
}
# The interfaces besides BLAS's own that a vendor's library holds.
_ALSO_HOLDS = {"mkl": ("cblas", "lapack", "lapacke"), "openblas": ("cblas", "lapack")}
_RUNTIMES = {"gnu": "gomp", "llvm": "omp", "intel": "iomp5"}
_OPENMP_FLAGS = ("*openmp.flag", "libomp.flag", "libiomp5.flag", "libgomp.flag")


class LinkRule(NamedTuple):
    patterns: tuple[str, ...]
    """Each is NAME.KIND, where KIND is `so`, `a`, `flag`, or nothing for -lNAME."""
    action: str
    """A function of templates/guard/actions.sh."""
    arguments: tuple[str, ...] = ()


def link_rules(plan: Plan) -> Iterator[LinkRule]:
    """The first rule that matches a library applies."""
    decisions = plan.decisions
    if decisions.libcuda.value:
        key = "cuda.driverless" if decisions.libcuda.value == "lazy" else "cuda.driver"
        yield LinkRule(("cuda.", "cuda.so"), "swap", ("cuda", key))
        yield LinkRule(("nvidia-ml.", "nvidia-ml.so"), "swap", ("nvidia-ml", "cuda.nvml"))
    elif decisions.cuda.value == "off":
        way_out = "Turn the project's CUDA off, name a toolkit"
        yield LinkRule(
            _any_kind("cuda", "nvidia-ml", "cudart", "cudart_static", "cublas", "nvrtc", "cudnn"),
            "refuse",
            ("toolkit-mismatch", "cuda.version is none", way_out),
        )
    yield from _linkages(plan)
    if "own-blas" not in plan.quirks:
        yield from _blas(decisions)
    yield from _openmp(decisions)


def static_libraries(decisions: Decisions) -> list[str]:
    """The names in the link folder that lead to archives."""
    linkages = {
        "cudart": decisions.cudart,
        "nccl": decisions.nccl,
        "cudnn": decisions.cudnn,
        "buildcfg_blas": decisions.blas_linkage,
        "stdc++": decisions.libstdcxx,
    }
    return [name for name, linkage in linkages.items() if linkage.value == "static"]


def other_blas_prefixes(decisions: Decisions) -> list[str]:
    """How the names of the functions start that only another vendor's BLAS has."""
    prefixes = {"mkl": "mkl|MKL", "openblas": "openblas", "blis": "bli"}
    return [prefix for vendor, prefix in prefixes.items() if vendor != decisions.blas.value]


def _any_kind(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}.*" for name in names)


def _linkages(plan: Plan) -> Iterator[LinkRule]:
    decisions = plan.decisions
    libraries = {"cudart": decisions.cudart, "nccl": decisions.nccl, "cudnn": decisions.cudnn}
    for name, linkage in libraries.items():
        if f"own-{name}" in plan.quirks:
            continue
        if linkage.value == "static":
            yield LinkRule((f"{name}.", f"{name}.so"), "swap", (name, "link.static"))
        elif linkage.value == "shared":
            yield LinkRule(
                (f"{name}_static.*", f"{name}_*_static.*"), "swap", (name, "link.static")
            )
    if decisions.libstdcxx.value == "static":
        yield LinkRule(("stdc++.so",), "swap", ("stdc++", "link.static"))
    elif decisions.libstdcxx.value == "shared":
        yield LinkRule(("stdc++.a",), "swap", ("stdc++", "link.static"))
        yield LinkRule(("static-libstdc++.flag",), "drop", ("link.static",))


def _blas(decisions: Decisions) -> Iterator[LinkRule]:
    vendor, integers = decisions.blas.value, decisions.blas_integers.value
    if vendor == "none":
        names = [name for both in _BLAS_NAMES.values() for width in both for name in width]
        yield LinkRule(
            _any_kind(*names, *_MKL_LAYERS, *_ALSO_HOLDS["mkl"]),
            "refuse",
            ("blas-vendor", "blas.vendor is none", "Turn the project's BLAS off, name a vendor"),
        )
        return
    allowed = [vendor, "generic"] if vendor else list(_BLAS_NAMES)
    for other, (narrow, wide) in _BLAS_NAMES.items():
        if other not in allowed:
            # Code written for one vendor may call functions that only it has.
            cause = f"that is {TITLES[other]}, and blas.vendor is {vendor}"
            way_out = f"Choose {vendor} in the project's options, change blas.vendor"
            layers = _MKL_LAYERS if other == "mkl" else ()
            names_of_other = _any_kind(*narrow, *wide, *layers)
            yield LinkRule(names_of_other, "refuse", ("blas-vendor", cause, way_out))

    narrow = tuple(name for each in dict.fromkeys(allowed) for name in _BLAS_NAMES[each][0])
    wide = tuple(name for each in dict.fromkeys(allowed) for name in _BLAS_NAMES[each][1])
    narrow += _ALSO_HOLDS.get(vendor or "", ())
    wide += tuple(f"{name}64" for name in _ALSO_HOLDS.get(vendor or "", ()))
    if integers == 32:
        yield _other_width((*wide, "mkl_*_ilp64", "blas_ilp64"), 64, integers)
    elif integers == 64:
        yield _other_width(("mkl_*_lp64", "blas_lp64", "armpl_lp64*", "nvpl_*_lp64*"), 32, integers)
    if not vendor:
        yield from _own_blas(decisions, narrow, wide)
        return
    if integers == 64:
        single = ("mkl_rt",) if decisions.blas_link.value == "single" else ()
        # A 64-bit build may keep the plain name, as Spack's do.
        yield LinkRule(_any_kind('"$blas_name"', *single, *wide), "swap_blas")
        yield LinkRule(_any_kind(*narrow), "swap_blas_if_wide")
    else:
        yield LinkRule(_any_kind(*narrow), "swap_blas")
    if vendor == "mkl":
        yield LinkRule(_any_kind(*_MKL_LAYERS), "swap", ("buildcfg_blas", "blas.vendor"))


def _other_width(names: tuple[str, ...], found: int, wanted: int) -> LinkRule:
    cause = f"that has {found}-bit integers, and blas.integers is {wanted}"
    way_out = f"Choose {wanted}-bit integers in the project's options, set blas.integers to {found}"
    return LinkRule(_any_kind(*names), "refuse", ("blas-integers", cause, way_out))


def _own_blas(
    decisions: Decisions, narrow: tuple[str, ...], wide: tuple[str, ...]
) -> Iterator[LinkRule]:
    """With no vendor named, the project's BLAS stays, if it keeps the other promises."""
    if linkage := decisions.blas_linkage.value:
        kind = "so" if linkage == "static" else "a"
        way_out = f"Choose a {linkage} BLAS in the project's options, name blas.vendor"
        yield LinkRule(
            tuple(f"{name}.{kind}" for name in (*narrow, *wide)),
            "refuse",
            ("static-choice", f"link.static asks for a {linkage} BLAS", way_out),
        )
    if decisions.blas_integers.value == 64:
        yield LinkRule(_any_kind(*wide), "keep_wide_blas")
        yield LinkRule(_any_kind("blas", "mkl_rt"), "swap_blas_if_wide")
    if decisions.openmp.value == "none":
        yield LinkRule(_any_kind(*_MKL_THREADS[:2]), "rename", ("mkl_sequential", "openmp.runtime"))
    elif decisions.openmp.value == "gnu":
        yield LinkRule(("mkl_intel_thread.*",), "rename", ("mkl_gnu_thread", "openmp.runtime"))


def _openmp(decisions: Decisions) -> Iterator[LinkRule]:
    runtime, key = decisions.openmp.value, "openmp.runtime"
    if runtime == "none":
        yield LinkRule(
            (*_any_kind(*_RUNTIMES.values()), *_OPENMP_FLAGS),
            "refuse",
            ("openmp-runtime", f"{key} is none", "Turn the project's OpenMP off, name a runtime"),
        )
    elif runtime == "gnu":
        yield LinkRule(("gomp.so",), "swap", ("gomp", key))
        yield LinkRule(_any_kind("omp", "iomp5"), "swap_for_libgomp", (key,))
    elif runtime:
        yield LinkRule(_any_kind(*_RUNTIMES.values()), "swap", (_RUNTIMES[runtime], key))
        cause = f"-static then takes the compiler's own OpenMP runtime, and {key} is {runtime}"
        way_out = f"Turn the project's static link off, change {key}"
        yield LinkRule(_OPENMP_FLAGS, "refuse_if_all_static", ("openmp-runtime", cause, way_out))
    elif decisions.blas.value == "mkl":
        # The project added this for MKL's Intel layer, which it no longer gets.
        yield LinkRule(("iomp5.*",), "swap_runtime_of_mkl")
