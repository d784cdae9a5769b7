"""The files under check, with all that the rules ask about them. Each answer is worked out once."""

import os
from functools import cached_property

from buildcfg.facts.linkers import Linker
from buildcfg.loader import (
    Environment,
    File,
    FileTree,
    Link,
    Loaded,
    Loader,
    SymbolResolver,
    distinct_loads,
)
from buildcfg.loader.python import Python
from buildcfg.needs.conflicts import Conflicts, find_conflicts
from buildcfg.needs.missing import Missing, missing_libraries, opened_parts
from buildcfg.needs.model import Needs, needs_of
from buildcfg.needs.numerics import Numerics, NumericsFinder
from buildcfg.needs.processes import unused_roots
from buildcfg.needs.reach import Reach
from buildcfg.needs.run_paths import RunPathEntry, run_path_entries
from buildcfg.sources.inputs import Inputs
from buildcfg.vendors.cuda import CudaUse, cuda_use


class Artifact:
    def __init__(
        self,
        inputs: Inputs,
        environment: Environment,
        root: str = "/",
        linker: Linker | None = None,
    ) -> None:
        self.tree = FileTree(inputs, root)
        self.loader = Loader(self.tree, environment)
        self.python = Python(self.loader)
        self.is_on_a_system = environment.is_machine
        """Whether the search is a machine's or an image's, which has all that there is."""
        self.lacks_glibc = environment.is_machine and not environment.systems.glibc
        self.packages = inputs.packages
        self.linker = linker
        """The profile's linker, after asking it where the profile gave a path."""
        self.given = sorted(self.tree.given, key=lambda file: file.path)
        self.arguments = sorted({file.argument for file in self.given if file.argument})
        self.named_folders = set(filter(os.path.isdir, self.arguments))
        self.processes = self.loader.processes(self.given, self.python.load)
        loaded = (file for process in self.processes for file in process.files)
        self.files = list(dict.fromkeys([*self.given, *loaded]))
        """The given files, and the dependencies found elsewhere."""
        self.loads = distinct_loads(self.processes)
        self.unreadable = inputs.unreadable
        self.skipped = inputs.skipped
        self.inputs = inputs

    @cached_property
    def links(self) -> list[tuple[File, Link]]:
        """Each file with each answer that it gets for a library, in any process."""
        return list(dict.fromkeys((each.file, link) for each in self.loads for link in each.links))

    @cached_property
    def external(self) -> list[str]:
        return sorted({link.name for _, link in self.links if not link.file})

    @cached_property
    def cuda(self) -> dict[File, CudaUse]:
        libraries: dict[File, list[File]] = {file: [] for file in self.files}
        for user, link in self.links:
            if link.file:
                libraries[user].append(link.file)
        return {file: cuda_use(file, found) for file, found in libraries.items()}

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.cuda, self.links)

    @cached_property
    def symbols(self) -> SymbolResolver:
        linked = [process for process in self.processes if process.root.binary.is_linked]
        return SymbolResolver(linked, self.loader.copies_passed(self.loads))

    @cached_property
    def numerics(self) -> list[Numerics]:
        """The BLAS libraries and OpenMP runtimes of each process."""
        finder = NumericsFinder(self.tree, self.loader.environment.mkl_threading)
        unused = unused_roots(self.processes)
        return [finder.find(process, process.root in unused) for process in self.processes]

    @cached_property
    def run_paths(self) -> list[RunPathEntry]:
        return run_path_entries(self.files, self.loader)

    @cached_property
    def obstacles(self) -> list[tuple[File, str, str]]:
        """Each file and library whose search ends at something else, with that thing's path."""
        return [
            (loaded.file, name, place)
            for loaded in self.loads
            for name in loaded.file.binary.needed
            if (place := self.loader.obstacle(name, loaded))
        ]

    @cached_property
    def missing(self) -> list[Missing]:
        return list(missing_libraries(self.loads, self._parts, self.loader, self.python))

    @cached_property
    def reach(self) -> Reach:
        links = [*self.links, *((user.file, link) for user, link in self._parts)]
        return Reach(
            self.given,
            [(u, link.file) for u, link in links if link.file],
            self.python,
            self.tree.root,
        )

    @cached_property
    def conflicts(self) -> Conflicts:
        folders = (self.tree.locate(f"{folder}/").rstrip("/") for folder in self.named_folders)
        return find_conflicts(self.given, sorted(folders), self.tree)

    @cached_property
    def _parts(self) -> list[tuple[Loaded, Link]]:
        return opened_parts(self.loads, self.loader, self.python)
