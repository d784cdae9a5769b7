"""Decisions about BLAS, OpenMP, static libraries and the target system."""

from typing import Literal

from buildcfg.facts.linkers import linker_takes
from buildcfg.plan import cuda
from buildcfg.plan.model import UNDECIDED, Blas, Decision, Linkage, MklLink, OpenMp
from buildcfg.profile import Profile


def blas(profile: Profile) -> Decision[Blas]:
    match profile.blas:
        case "none":
            return Decision("none", "BLAS is hidden from the project, and a link with one stops.")
        case "mkl" | "openblas" | "blis" | "generic" as vendor:
            return Decision(vendor, "This BLAS is found when CMake runs, and every link gets it.")
    # The project finds the other vendors' libraries itself, and verify judges the result.
    return UNDECIDED


def blas_integers(profile: Profile) -> Decision[Literal[32, 64]]:
    if profile.blas == "none":
        return UNDECIDED
    if profile.blas == "mkl" and not profile.blas_integers:
        return Decision(32, "MKL must be linked for one integer width, and the profile names none.")
    reason = "A caller and a BLAS with integers of different widths give wrong numbers."
    return Decision(profile.blas_integers, reason)


def blas_root(profile: Profile) -> Decision[str]:
    if profile.blas == "none":
        return UNDECIDED
    return Decision(profile.blas_root, "The profile names the BLAS's folder.")


def mkl_link(profile: Profile) -> Decision[MklLink]:
    if profile.blas != "mkl":
        return UNDECIDED
    if profile.blas_link == "single":
        return Decision("single", "MKL's single dynamic library, pinned to one threading layer.")
    if profile.blas_link == "layered":
        reason = "The profile asks for MKL's three layers."
    elif "blas" in (profile.static or ()):
        reason = "MKL's single dynamic library has no static form."
    elif profile.blas_integers == 64:
        reason = "mkl_rt has one integer width for the whole process, and most use 32."
    elif profile.openmp in ("llvm", "intel"):
        reason = (
            "Only MKL's GNU threading layer stays right beside a loaded libgomp, and only when "
            "linked as a layer does it run on this OpenMP runtime."
        )
    else:
        return Decision(
            "auto",
            "MKL's single dynamic library is linked, unless this MKL is so old that it may load "
            "Intel's OpenMP runtime unasked. Then its layers are.",
        )
    return Decision("layered", reason)


def openmp(profile: Profile) -> Decision[OpenMp]:
    match profile.openmp:
        case "none":
            reason = "OpenMP is hidden from the project, and a link that asks for it stops."
            return Decision("none", reason)
        case "gnu" | "llvm" | "intel" as runtime:
            reason = "FindOpenMP, a bare -fopenmp and the BLAS all get this one OpenMP runtime."
            return Decision(runtime, reason)
    return UNDECIDED


def linkage(profile: Profile, library: str) -> Decision[Linkage]:
    """`library` is spelled as in `link.static`."""
    is_absent = profile.cuda == "none" and library in cuda.LIBRARIES
    if profile.static is None or is_absent or (library == "blas" and profile.blas == "none"):
        return UNDECIDED
    if library in profile.static:
        return Decision("static", f"link.static lists {library}.")
    return Decision("shared", f"link.static does not list {library}.")


def relocations(profile: Profile) -> Decision[Literal["classic"]]:
    if profile.linker and linker_takes(profile.linker, "reloc-0x2a") is False:
        reason = f"{profile.linker.release} refuses the GOTPCRELX relocations of newer assemblers."
        return Decision("classic", reason)
    return UNDECIDED
