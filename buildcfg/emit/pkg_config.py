"""pkg-config files that give the profile's BLAS under each name that projects ask for."""

import os
import re
from collections.abc import Iterator, Sequence

from buildcfg.plan import Plan


def blas_link_line(libraries: Sequence[str]) -> str:
    """In -L and -l options, since libtool drops a shared library that is named by its path."""
    folders, names = [], []
    for library in libraries:
        folder, name = os.path.split(library)
        if folder:
            folders.append(f"-L{folder}")
            name = f"-l{name[3:-3]}" if re.fullmatch(r"lib.+\.so", name) else f"-l:{name}"
        names.append(name)
    return " ".join(map(_escaped, [*dict.fromkeys(folders), *names]))


def blas_packages(plan: Plan, libraries: Sequence[str], include: str) -> dict[str, str]:
    """The text of each file, by package name. It names the real libraries and nothing of ours."""
    vendor, is_wide = plan.decisions.blas.text, plan.decisions.blas_integers.value == 64
    flags = [f"-I{_escaped(include)}"] if include else []
    if vendor == "mkl" and is_wide:
        flags.append("-DMKL_ILP64")
    body = f"Version: 0\nCflags: {' '.join(flags)}\nLibs: {blas_link_line(libraries)}\n"
    return {
        name: f"Name: {name}\nDescription: The profile's BLAS, {vendor}\n{body}"
        for name in _names(vendor, is_wide)
    }


def _names(vendor: str, is_wide: bool) -> Iterator[str]:
    names = ["blas", "cblas"]
    if vendor in ("mkl", "openblas"):
        names.append("lapack")
    if vendor in ("openblas", "blis"):
        names.append(vendor)
    yield from names
    if is_wide:
        yield from (f"{name}64" for name in names)
    if vendor == "mkl":
        yield "mkl-sdl"
        for linkage in ("dynamic", "static"):
            for threads in ("iomp", "gomp", "tbb", "seq"):
                yield f"mkl-{linkage}-{'ilp64' if is_wide else 'lp64'}-{threads}"


def _escaped(word: str) -> str:
    return re.sub(r"""[\s#'"\\]""", r"\\\g<0>", word)
