"""Runtimes of which a process should hold only one: the C++ library, and CUDA's."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations
from typing import NamedTuple

from buildcfg.facts.libraries import is_nvidias_own
from buildcfg.loader import File, Links, Process
from buildcfg.needs.processes import share_a_process
from buildcfg.vendors import cxx
from buildcfg.vendors.cuda import CudaUse, is_driver_copy


class Use(NamedTuple):
    user: File
    runtime: str
    """The C++ library's name, or CUDA's major release."""
    source: str
    """The library that the user links; empty for a static copy of a C++ library."""


def second_cxx_libraries(processes: list[Process]) -> Iterator[tuple[Use, Use]]:
    """Each C++ library that joins another in a process, with the first."""

    @cache
    def uses(file: File, links: Links) -> list[tuple[object, Use]]:
        """Each with what tells one copy from another."""
        if cxx.standard_library(file.library_name):
            return []
        found: list[tuple[object, Use]] = [
            (link.file or link.name, Use(file, name, link.name))
            for link in links
            if (name := cxx.standard_library(link.name))
        ]
        if static := cxx.exported_library(file):
            found.append((file, Use(file, static, "")))
        return found

    for process in processes:
        copies: dict[object, Use] = {}
        for each in process.loaded:
            for copy, use in uses(each.file, each.links):
                copies.setdefault(copy, use)
        # The usual library comes first, so that the file which brings the odd one is blamed.
        found = sorted(copies.values(), key=lambda use: use.source != "libstdc++.so.6")
        yield from ((use, found[0]) for use in found[1:])


def cuda_majors_together(
    processes: list[Process], cuda: Mapping[File, CudaUse], named_folders: set[str]
) -> Iterator[tuple[Use, Use]]:
    """The users of an older and a newer major release, in one process or in two named together."""
    uses = {file: found for file, use in cuda.items() if (found := _cuda_uses(file, use))}
    if len({use.runtime for found in uses.values() for use in found}) < 2:
        return
    majors: dict[File, dict[str, Use]] = {}
    for process in processes:
        found = [use for file in process.files for use in uses.get(file, ())]
        if found:
            majors[process.root] = {use.runtime: use for use in reversed(found)}
    groups = list(majors.values())
    libraries = [root for root in majors if root.binary.kind == "library"]
    for one, other in combinations(libraries, 2):
        # One package may hold a module for each major, of which it picks one.
        if one.argument != other.argument and share_a_process(one, other, named_folders):
            groups.append(majors[other] | majors[one])
    for group in groups:
        yield from combinations(sorted(group.values(), key=lambda use: int(use.runtime)), 2)


def _cuda_uses(file: File, cuda: CudaUse) -> list[Use]:
    """NVIDIA's libraries count through the files that link them."""
    if is_nvidias_own(file.library_name) or is_driver_copy(file) or not file.binary.is_linked:
        return []
    return [
        Use(file, str(runtime.releases[0][0]), runtime.source)
        for runtime in cuda.runtimes
        if runtime.releases[0][0] == runtime.releases[-1][0] and runtime.source != "device code"
    ]
