"""What the loader's model is given, and what it answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from buildcfg.loader.tree import File
from buildcfg.loader.variants import Systems, Variant

Route = Literal[
    "rpath",
    "runpath",
    "library-path",
    "preload",
    "cache",
    "default",
    "search",
    "path",
    "already-loaded",
    "shipped-elsewhere",
    "imported",
    "nowhere",
]

_PHRASES: dict[Route, str] = {
    "rpath": "the RPATH of {}",
    "runpath": "the RUNPATH of {}",
    "library-path": "LD_LIBRARY_PATH",
    "preload": "{}",
    "cache": "ld.so.cache",
    "default": "the default folders",
    "search": "--search",
    "path": "its path",
    "already-loaded": "being loaded already",
    "shipped-elsewhere": "its name alone",
    "imported": "an earlier import of {}",
    "nowhere": "no search path",
}


class FoundBy(NamedTuple):
    """What leads the loader to a file.

    `shipped-elsewhere` is a given file that no search reaches, which is judged as if it were
    loaded. `nowhere` is a library that was not found, or a copy that the search never passes.
    """

    kind: Route
    owner: str = ""
    """The file whose run path it is, the package that was imported, or the list of preloads."""
    module: str = ""
    """The environment module behind an entry of LD_LIBRARY_PATH."""

    def __str__(self) -> str:
        phrase = _PHRASES[self.kind].format(self.owner)
        return f"{phrase} (module {self.module})" if self.module else phrase


NOWHERE = FoundBy("nowhere")


@dataclass(frozen=True)
class Environment:
    """What a machine adds to the search. Without one, only `search` and `systems` are set."""

    search: tuple[str, ...] = ()
    library_path: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    preload_file: tuple[str, ...] = ()
    """The entries of /etc/ld.so.preload, which count for setuid programs too."""
    cache: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The entries of ld.so.cache: for each name its paths, the preferred one first."""
    default_folders: tuple[str, ...] = ()
    interpreter: str | None = None
    """The path of the loader itself."""
    of_interpreter: Callable[[str], "Environment"] | None = field(default=None, compare=False)
    """The search of a program that names a loader, which may be its own, as Nix's do."""
    systems: Systems = field(default_factory=Systems)
    working_folder: str | None = None
    modules: Mapping[str, str] = field(default_factory=dict)
    """The environment module behind an entry of `library_path`."""
    python_path: tuple[str, ...] = ()
    """The absolute entries of PYTHONPATH."""
    mkl_threading: str | None = None
    """The layer that MKL_THREADING_LAYER makes libmkl_rt open."""
    is_machine: bool = False
    """A library that is not found is then missing, where otherwise it is external."""


class Folders(NamedTuple):
    """One list that the loader searches, such as one file's RPATH."""

    paths: tuple[str, ...]
    found_by: FoundBy


@dataclass(frozen=True, eq=False, slots=True)
class Start:
    """What is settled for every search of a process when its program starts."""

    systems: Systems
    variant: Variant
    arch: str
    library_path: Folders
    cache: Mapping[str, Sequence[str]]
    default_folders: tuple[str, ...]
    interpreter: str | None
    is_program: bool
    """Whether the program is known, as it is not for a library that is checked alone."""
    is_secure: bool
    """Whether it runs with raised privileges, so that the loader distrusts the variables."""


@dataclass(frozen=True, eq=False, slots=True)
class SearchPath:
    """Where one file's libraries are looked for."""

    start: Start
    rpaths: tuple[Folders, ...]
    """The RPATH of the file and those of all that led to it."""
    runpath: Folders | None
    """If there is one, it is searched and `rpaths` are only handed on."""
    skips_default_folders: bool


class Candidate(NamedTuple):
    file: File
    location: str
    found_by: FoundBy


class Link(NamedTuple):
    """One DT_NEEDED entry and the file that answers it, if any."""

    name: str
    file: File | None
    found_by: FoundBy


class Links(tuple[Link, ...]):
    """A file's links in one process. A loader gives equal ones as one object, which thousands of
    processes may share, so they are compared and hashed by identity."""

    __slots__ = ()
    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__


NO_LINKS = Links()


@dataclass(eq=False, slots=True)
class Loaded:
    file: File
    location: str
    parent: "Loaded | None"
    path: SearchPath
    links: Links = NO_LINKS


@dataclass(frozen=True, eq=False)
class Process:
    loaded: tuple[Loaded, ...]
    """The root, then the others in the order in which symbols are looked up."""
    interpreter: File | None = None
    """The program that opens the root, where that is known."""
    at_start: frozenset[File] = frozenset()
    """The interpreter and its libraries, which are bound before the root is opened."""

    @property
    def root(self) -> File:
        return self.loaded[0].file

    @property
    def start(self) -> Start:
        return self.loaded[0].path.start

    @cached_property
    def files(self) -> list[File]:
        return [loaded.file for loaded in self.loaded]

    @property
    def outcome(self) -> list[tuple[File, Links]]:
        return [(loaded.file, loaded.links) for loaded in self.loaded]

    @cached_property
    def not_found(self) -> tuple[str, ...]:
        names = (link.name for loaded in self.loaded for link in loaded.links if not link.file)
        return tuple(dict.fromkeys(names))


def distinct_loads(processes: Iterable[Process]) -> list[Loaded]:
    """Each file once for each way in which its links resolve."""
    loads = {(each.file, each.links): each for process in processes for each in process.loaded}
    return list(loads.values())
