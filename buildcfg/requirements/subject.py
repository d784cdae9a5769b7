"""The files under check, and the processes that they would form."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from buildcfg.facts.linkers import Linker
from buildcfg.facts.numerics import blas_named, openmp_named
from buildcfg.loader import (
    Environment,
    File,
    FileTree,
    Link,
    Loaded,
    Loader,
    Process,
    SymbolResolver,
)
from buildcfg.requirements.cuda import CudaUse, cuda_use
from buildcfg.requirements.numerics import Numerics, NumericsFinder, python_extension
from buildcfg.sources.inputs import Inputs


class Subject:
    def __init__(
        self,
        inputs: Inputs,
        environment: Environment,
        root: str = "/",
        linker: Linker | None = None,
    ) -> None:
        self.tree = FileTree(inputs, root)
        self.loader = Loader(self.tree, environment)
        self.packages = inputs.packages
        self.linker = linker
        """The profile's linker, after asking it where the profile gave a path."""
        self.given = sorted(self.tree.given, key=lambda file: file.path)
        self.processes = list(self._processes())
        loaded = (file for process in self.processes for file in process.files)
        self.files = list(dict.fromkeys([*self.given, *loaded]))
        """The given files, and the dependencies found elsewhere."""
        self.unreadable = inputs.unreadable

    @cached_property
    def cuda(self) -> dict[File, CudaUse]:
        found: dict[File, list[File]] = {file: [] for file in self.files}
        for user, link in self.links:
            found[user] += [link.file] if link.file else []
        return {file: cuda_use(file, libraries) for file, libraries in found.items()}

    @cached_property
    def links(self) -> list[tuple[File, Link]]:
        """Each file with each answer that it gets for a library, in any process."""
        pairs = ((each.file, link) for each in self.distinct_loads() for link in each.links)
        return list(dict.fromkeys(pairs))

    @cached_property
    def _links_to_the_system(self) -> set[tuple[File, str]]:
        return {(user, link.name) for user, link in self.links if _is_the_systems(link.file)}

    def comes_from_system(self, user: File, library: str) -> bool:
        """Whether each machine supplies its own copy, whatever this one happens to have."""
        return (user, library) in self._links_to_the_system

    @cached_property
    def external(self) -> list[str]:
        return sorted({link.name for _, link in self.links if not link.file})

    @cached_property
    def symbols(self) -> SymbolResolver:
        linked = [process for process in self.processes if process.root.binary.is_linked]
        return SymbolResolver(linked, self._losing_copies())

    @cached_property
    def numerics(self) -> list[Numerics]:
        """BLAS and OpenMP for each process. Those that are most likely never loaded come marked."""
        finder = NumericsFinder(self.tree, self.loader.environment.mkl_threading)
        roots = [process.root for process in self.processes]
        spare = {root for root in roots if _is_supply(root)}
        if len(spare) == len(roots):
            spare.clear()
        # A wheel's entry points end in `.so`; a versioned library that none needs is left over.
        entered = {root.package for root in roots if root not in spare and not _is_versioned(root)}
        spare |= {
            root
            for root in roots
            if root.package and root.package.kind == "wheel"
            if root.package in entered and _is_versioned(root)
        }
        return [finder.find(process, process.root in spare) for process in self.processes]

    def _processes(self) -> Iterator[Process]:
        """One for each file that no other one loads, since a library may lean on its parent."""
        needed = {name for file in self.given for name in file.binary.needed}
        covered: set[File] = set()
        processes = []
        for file in sorted(self.given, key=lambda f: f.library_name in needed or f.name in needed):
            if file not in covered:
                processes.append(self.loader.load(file))
                covered.update(processes[-1].files)
        inner = {file for process in processes for file in process.files[1:]}
        kept: set[File] = set()
        for process in reversed(processes):
            # A root that a later process loads goes, unless the two need each other.
            if process.root not in inner or process.root not in kept:
                kept.update(process.files)
            else:
                processes.remove(process)
        yield from sorted(processes, key=lambda process: process.root.path)

    def distinct_loads(self) -> Iterable[Loaded]:
        """Each file once for each way its links resolve. The loader shares equal tuples of them."""
        return {(e.file, id(e.links)): e for p in self.processes for e in p.loaded}.values()

    def _losing_copies(self) -> Iterator[File]:
        for user in self.distinct_loads():
            for link in user.links:
                if link.file:
                    yield from (copy.file for copy in self.loader.candidates(link.name, user))


def share_a_process(first: File, second: File) -> bool:
    """Whether two entry libraries are surely meant to be loaded side by side."""
    if first.binary.machine != second.binary.machine or are_alternatives(first, second):
        return False
    if first.argument != second.argument:
        return not any(os.path.isdir(file.argument or "") for file in (first, second))
    return bool(first.package) and python_extension(first) and python_extension(second)


def are_alternatives(first: File, second: File) -> bool:
    """Whether the files belong to two builds of one package, which are never installed together."""
    one, other = first.package, second.package
    return bool(one and other and one is not other and one.name == other.name)


def _is_the_systems(file: File | None) -> bool:
    return not file or (not file.argument and file.location.startswith(("/lib", "/usr/lib")))


def _is_supply(file: File) -> bool:
    return bool(blas_named(file.library_name) or openmp_named(file.library_name))


def _is_versioned(file: File) -> bool:
    return bool(re.search(r"\.so\.\d", file.name))
