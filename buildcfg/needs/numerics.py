"""The BLAS libraries and OpenMP runtimes in a process, known by content where a file is found."""

import posixpath
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from buildcfg.facts.libraries import stem
from buildcfg.loader import File, FileTree, Link, Process
from buildcfg.vendors import blas, openmp
from buildcfg.vendors.mkl import Mkl, find_mkl


class Origin(NamedTuple):
    """How a BLAS or an OpenMP runtime comes into a process, as evidence."""

    vendor: str
    way: Literal["linked", "static", "itself", "opened-by-mkl"]
    name: str
    real_name: str | None
    """Set where the name leads to a library of another name."""
    user: str | None = None


class Provider(NamedTuple):
    """A BLAS library or an OpenMP runtime."""

    kind: str
    """The vendor or the runtime, as a profile spells it."""
    user: File
    """The file that links it, or that holds it."""
    name: str
    """The name that the user asks for; empty if it is inside the user, or is the user."""
    file: File | None
    """None if it is external."""
    opened_by_mkl: bool = False
    is_certain: bool = True

    @property
    def integers(self) -> int | None:
        return blas.integers(self.name, self.file)

    @property
    def is_static(self) -> bool:
        own = self.user.library_name
        return not (self.name or blas.named(own) or openmp.named(own))

    @property
    def origin(self) -> Origin:
        if self.opened_by_mkl:
            return Origin(self.kind, "opened-by-mkl", self.name, None)
        if not self.name:
            return Origin(self.kind, "static" if self.is_static else "itself", "", None)
        real = self.file.library_name if self.file else self.name
        return Origin(
            self.kind, "linked", self.name, None if stem(real) == stem(self.name) else real
        )

    @property
    def may_be_any_runtime(self) -> bool:
        """conda links all three runtime names to one file, chosen when it installs."""
        return not self.file and bool(self.user.package and self.user.package.kind == "conda")


class Numerics(NamedTuple):
    process: Process
    is_unused: bool
    """Its first file is shipped, but most likely loaded by nothing."""
    blas: tuple[Provider, ...]
    openmp: tuple[Provider, ...]
    mkl: Mkl | None


class _Family:
    """Finds the libraries of one family. Its caches serve all the processes of a prefix."""

    def __init__(
        self, named: Callable[[str], str | None], held_in: Callable[[File], str | None]
    ) -> None:
        self._named, self.held_in = named, cache(held_in)
        self._brought_by = cache(lambda *arguments: list(self._providers(*arguments)))

    def in_process(self, process: Process) -> list[Provider]:
        return [
            provider
            for loaded in process.loaded
            for provider in self._brought_by(loaded.file, loaded.links, loaded.parent is None)
        ]

    def _providers(self, user: File, links: tuple[Link, ...], is_root: bool) -> Iterator[Provider]:
        # A library of the family that something links is counted at that link.
        if (kind := self.held_in(user)) and (is_root or not self._named(user.library_name)):
            yield Provider(kind, user, "", user)
        for link in links:
            own_name = link.file.library_name if link.file else link.name
            if by_name := self._named(own_name) or self._named(link.name):
                kind = (link.file and self.held_in(link.file)) or by_name
                yield Provider(kind, user, link.name, link.file)


class NumericsFinder:
    def __init__(self, tree: FileTree, mkl_threading: str | None = None) -> None:
        self._tree = tree
        self._mkl_pin = {"mkl-pin": mkl_threading} if mkl_threading else {}
        self._blas = _Family(blas.named, blas.held_in)
        self._openmp = _Family(openmp.named, openmp.held_in)

    def find(self, process: Process, is_unused: bool) -> Numerics:
        libraries, runtimes = self._blas.in_process(process), self._openmp.in_process(process)
        layers = [(p.user, p.name, p.file) for p in libraries if p.kind == "mkl"]
        mkl = find_mkl(process, layers, self._tree)
        if mkl and mkl.single:
            runtimes += self._opened_by(mkl._replace(notes=self._mkl_pin | mkl.notes), runtimes)
        return Numerics(process, is_unused, tuple(libraries), tuple(runtimes), mkl)

    def _opened_by(self, mkl: Mkl, present: list[Provider]) -> list[Provider]:
        """The runtimes that the single dynamic library adds when it first runs."""
        has_gnu = any(provider.kind == "gnu" for provider in present)
        opened = []
        for name, is_certain in mkl.runtimes_opened(has_gnu):
            if any(openmp.named(p.name) == openmp.named(name) for p in present):
                continue
            beside = self._tree.find(posixpath.join(mkl.folder, name)) if mkl.folder else None
            kind = (beside and self._openmp.held_in(beside)) or str(openmp.named(name))
            opened.append(Provider(kind, mkl.user, name, beside, True, is_certain))
        return opened
