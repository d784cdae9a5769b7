"""BLAS libraries: their names, how to tell them by content, and their integer width."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from buildcfg.facts.libraries import is_nvidias_own, stem

if TYPE_CHECKING:
    from buildcfg.loader import File

TITLES = {
    "mkl": "MKL",
    "openblas": "OpenBLAS",
    "blis": "BLIS",
    "armpl": "Arm PL",
    "nvpl": "NVPL",
    "atlas": "ATLAS",
    "libsci": "Cray LibSci",
    "generic": "a generic BLAS",
    "none": "no BLAS",
}
NAMES = {
    "mkl": r"libmkl(ml)?(_.*)?",
    "openblas": r"lib(scipy_)?openblas.*",
    "blis": r"libblis(64)?([-_].*)?",
    "armpl": r"libarmpl.*",
    "nvpl": r"libnvpl_blas.*",
    "atlas": r"lib[st]?atlas",
    "libsci": r"libsci_(gnu|cray|intel|nvidia|aocc).*",
    "generic": r"lib(c?blas|lapacke?|flexiblas)(64)?_?|libblastrampoline",
}
CALL = (
    r"(scipy_)?(cblas_[sdczi]\w+|LAPACKE_\w+|[sdcz](gemm|gemv|axpy|dot[cu]?|scal|nrm2|ger|trsm"
    r"|syrk|herk|getrf|potrf|geqrf|ges[dv]d?|syevd?)_(64_?)?)"
)
_TELLING_EXPORTS = {
    "MKL_Get_Version": "mkl",
    "mkl_serv_getenv": "mkl",
    "openblas_get_config": "openblas",
    "openblas_get_num_threads": "openblas",
    "bli_info_get_version_str": "blis",
}


@cache
def named(name: str) -> str | None:
    """The vendor that a library's name states."""
    library = stem(name)
    return next((v for v, pattern in NAMES.items() if re.fullmatch(pattern, library)), None)


def held_in(file: File) -> str | None:
    """The vendor of the BLAS that a file is, or has linked statically."""
    binary = file.binary
    for vendor in ("mkl", "openblas", "blis"):
        if vendor in binary.marks.embedded:
            return vendor
    for symbol, vendor in _TELLING_EXPORTS.items():
        if symbol in binary.exports:
            return vendor
    # NVBLAS exports these names too, but passes the calls on.
    is_a_blas = "dgemm_" in binary.exports and not is_nvidias_own(file.library_name)
    return named(file.library_name) or ("generic" if is_a_blas else None)


def calls(file: File) -> list[str]:
    return file.binary.imports_matching(CALL)


def integers(name: str, file: File | None) -> int | None:
    """The width of a library that is linked by this name, from its content where it was found."""
    if file and (width := file.binary.marks.blas_integers or integers_named(file.library_name)):
        return width
    return integers_named(name)


def integers_named(name: str) -> int | None:
    """The width that a library's name states. `libopenblas.so.0` is built both ways."""
    library = stem(name)
    if "_lp64" in library:
        return 32
    return 64 if re.search(r"ilp64|(blas|blis|lapacke?)64", library) else None


def is_64_bit_call(symbol: str) -> bool:
    return symbol.endswith(("64_", "_64"))
