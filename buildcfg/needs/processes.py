"""What can be told of the processes that a set of files would form."""

import re

from buildcfg.loader import File, Process
from buildcfg.loader.python import module_name
from buildcfg.vendors import blas, openmp


def unused_roots(processes: list[Process]) -> set[File]:
    """The libraries that are shipped, but that most likely nothing loads."""
    roots = [process.root for process in processes]
    unused = {r for r in roots if blas.named(r.library_name) or openmp.named(r.library_name)}
    if len(unused) == len(roots):
        unused.clear()
    # A wheel's entry points end in `.so`; a versioned library that none needs is left over.
    versioned = {root for root in roots if re.search(r"\.so\.\d", root.name)}
    entered = {root.package for root in roots if root not in unused and root not in versioned}
    return unused | {
        root
        for root in versioned
        if root.package and root.package.kind == "wheel" and root.package in entered
    }


def is_python_extension(file: File) -> bool:
    return module_name(file) is not None


def share_a_process(first: File, second: File, named_folders: set[str]) -> bool:
    """Whether two entry libraries are surely meant to be loaded side by side."""
    if first.binary.machine != second.binary.machine or are_rival_builds(first, second):
        return False
    if first.argument != second.argument:
        return named_folders.isdisjoint([first.argument, second.argument])
    return bool(first.package and module_name(first) and module_name(second))


def are_rival_builds(first: File, second: File) -> bool:
    """Whether the files belong to two builds of one package, which are never installed together."""
    one, other = first.package, second.package
    return bool(one and other and one is not other and one.name == other.name)
