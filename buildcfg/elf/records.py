"""What the readers say about a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from buildcfg.elf.device_code import DeviceCode
from buildcfg.elf.symbols import Exports, Names
from buildcfg.facts.tables import Version
from buildcfg.findings import Unreadable


class VersionNeed(NamedTuple):
    library: str
    version: str
    weak: bool = False


UNVERSIONED = VersionNeed("", "")


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    align: int


@dataclass(frozen=True, slots=True)
class Marks:
    """What the file's constant data gives away about the libraries linked into it."""

    embedded: frozenset[str] = frozenset()
    """Of cudart, nccl, cudnn, openblas, mkl, blis, gnu, llvm, intel and libstdc++."""
    opens: frozenset[str] = frozenset()
    """NVIDIA libraries that it names, and so may open at run time."""
    cudart_version: Version | None = None
    blas_integers: int | None = None
    mkl_build_date: int | None = None
    talks_to_kernel_driver: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Binary:
    kind: Literal["library", "program", "object", "archive", "foreign"]
    """`foreign` is a 32-bit or big-endian file, of which only the machine is read."""
    machine: str
    size: int
    soname: str | None = None
    interpreter: str | None = None
    """The loader that a program names in PT_INTERP."""
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    skips_default_folders: bool = False
    imports: Mapping[VersionNeed, Names] = field(default_factory=dict)
    """Strong undefined symbols by the version they need. A needed version may have none."""
    exports: Exports = field(default_factory=Exports)
    segments: tuple[Segment, ...] = ()
    executable_stack: bool = False
    static_tls: int = 0
    notes: Mapping[str, str] = field(default_factory=dict)
    """What the objects added by `gen` claim, and a cuda-compat library's `compat` text."""
    marks: Marks = Marks()
    device_code: DeviceCode = field(default_factory=DeviceCode)
    features: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Things that matter to a linker, each with the archive members that have it."""
    hidden_content: str = ""
    """Why some of the file could not be looked into, if so."""

    @property
    def is_linked(self) -> bool:
        return self.kind in ("library", "program")

    @property
    def run_path(self) -> tuple[str, ...]:
        return self.runpath or self.rpath

    def imports_matching(self, pattern: str) -> list[str]:
        whole = Names("".join(names.text for names in self.imports.values()))
        return whole.matching(pattern)


@dataclass(frozen=True, eq=False)
class Package:
    """A wheel or conda package. Paths are as installed, counted from the prefix."""

    path: str
    kind: Literal["wheel", "conda"]
    name: str
    version: str
    platforms: tuple[str, ...]
    depends: tuple[str, ...]
    files: Mapping[str, tuple[str, Binary]]
    """Installed path to the member's own name and its record."""
    links: Mapping[str, str]
    unreadable: tuple[Unreadable, ...]
