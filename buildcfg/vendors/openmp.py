"""OpenMP runtimes: their names, their entry points, and how to tell them by content."""

from __future__ import annotations

from typing import TYPE_CHECKING

from buildcfg.facts.libraries import stem

if TYPE_CHECKING:
    from buildcfg.loader import File

TITLES = {
    "gnu": "GNU OpenMP",
    "llvm": "LLVM OpenMP",
    "intel": "Intel OpenMP",
    "nvidia": "NVIDIA OpenMP",
    "cray": "Cray OpenMP",
    "none": "no OpenMP",
}
NAMES = {
    "libgomp": "gnu",
    "libomp": "llvm",
    "libomp5": "llvm",
    "libiomp5": "intel",
    "libnvomp": "nvidia",
    "libcraymp": "cray",
}
SYMBOL_PREFIXES = ("GOMP_", "GOACC_", "omp_", "ompc_", "kmp", "__kmp", "acc_")
"""Every symbol that a runtime exports starts with one of these."""


def named(name: str) -> str | None:
    """The runtime that a library's name states."""
    return NAMES.get(stem(name))


def held_in(file: File) -> str | None:
    """The runtime that a file is, or has linked statically."""
    binary, by_name = file.binary, named(file.library_name)
    for runtime in ("intel", "llvm", "gnu"):
        if runtime in binary.marks.embedded:
            return runtime
    # LLVM's and Intel's runtimes export GNU's entry points too.
    if "__kmpc_fork_call" in binary.exports:
        return by_name if by_name in ("intel", "nvidia") else "llvm"
    return by_name or ("gnu" if "GOMP_parallel" in binary.exports else None)


def calls(file: File) -> list[str]:
    return file.binary.imports_matching(r"(GOMP|__kmpc|omp_[gs]et)_\w+")


def calls_beyond_libgomp(file: File) -> list[str]:
    """Clang and Intel's compilers call entry points that libgomp does not have."""
    return file.binary.imports_matching(r"__kmpc_\w+")
