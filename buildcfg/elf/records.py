"""What the readers say about a file."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from buildcfg.elf.cpu_code import CpuCode
from buildcfg.elf.device_code import DeviceCode
from buildcfg.elf.symbols import Exports, Names
from buildcfg.facts.cxx import Abi
from buildcfg.facts.tables import Version
from buildcfg.findings import Unreadable

# Wheels for several Pythons share this folder. Each has a link to it under its Python's real name.
PYTHON_FOLDER = "python3.X"
SITE_PACKAGES = f"lib/{PYTHON_FOLDER}/site-packages/"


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


SEGMENT = struct.Struct("<IIQQQQQQ")


class Marks(NamedTuple):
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
    kind: Literal["library", "program", "object", "archive", "gpu-code", "foreign"]
    """`foreign` is a 32-bit or big-endian file, of which only the machine is read."""
    machine: str
    size: int
    soname: str | None = None
    interpreter: str | None = None
    """The loader that a program names in PT_INTERP."""
    needed: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()
    auxiliaries: tuple[str, ...] = ()
    """Like `filters`, libraries whose definitions come before its own; these may be absent."""
    binds_now: bool = False
    is_loadable: bool = False
    """Whether the loader takes it as a library, as it does an old PIE that has no flag."""
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    skips_default_folders: bool = False
    imports: Mapping[VersionNeed, Names] = field(default_factory=dict)
    """Strong undefined symbols by the version they need. A needed version may have none."""
    exports: Exports = field(default_factory=Exports)
    cxx_abis: frozenset[Abi] = frozenset()
    """Those that the names of its dynamic symbols show."""
    load_table: bytes = b""
    """The loadable segments, packed: as records they would be a third of a small file's."""
    executable_stack: bool = False
    static_tls: int = 0
    notes: Mapping[str, str] = field(default_factory=dict)
    """What the objects added by `gen` claim, and a cuda-compat library's `compat` text."""
    marks: Marks = field(default=Marks())
    device_code: DeviceCode = field(default_factory=DeviceCode)
    cpu: CpuCode | None = None
    """None unless the CPU level was asked for and the code is x86-64."""
    flushes_to_zero: bool = False
    features: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Things that matter to a linker, each with the archive members that have it."""
    hidden_content: str = ""
    """Why some of the file could not be looked into, if so."""

    @property
    def is_linked(self) -> bool:
        return self.kind in ("library", "program")

    @property
    def segments(self) -> list[Segment]:
        return list(map(Segment._make, SEGMENT.iter_unpack(self.load_table)))

    @property
    def is_link_input(self) -> bool:
        return self.kind in ("object", "archive")

    @property
    def run_path(self) -> tuple[str, ...]:
        return self.runpath or self.rpath

    def imports_matching(self, pattern: str) -> list[str]:
        """Mangled C++ names are searched only if the pattern has `_Z` or starts with a wildcard."""
        groups = self.imports.values()
        if "_Z" in pattern or pattern.startswith((".", "\\", "[")):
            return [name for names in groups for name in names.matching(pattern)]
        return Names("".join([names.plain for names in groups])).matching(pattern)


class TextFile(NamedTuple):
    """A pkg-config file, or those lines of a CMake package file that say what to link."""

    path: str
    """On disk, or the member's name in a package."""
    text: str


@dataclass(frozen=True, eq=False)
class Package:
    """A wheel or conda package. Paths are as installed, counted from the prefix."""

    path: str
    kind: Literal["wheel", "conda"]
    name: str
    version: str
    platforms: tuple[str, ...] = ()
    depends: tuple[str, ...] = ()
    """A wheel's Requires-Dist lines, or a conda package's `depends` and then its `constrains`."""
    files: Mapping[str, tuple[str, Binary]] = field(default_factory=dict)
    """Installed path to the member's own name and its record."""
    links: Mapping[str, str] = field(default_factory=dict)
    unreadable: tuple[Unreadable, ...] = ()
    skipped: tuple[Unreadable, ...] = ()
    """Members that look like code or a package, but were not judged."""
    constrains: tuple[str, ...] = ()
    """Those of `depends` that conda does not install, but only bounds."""
    texts: tuple[TextFile, ...] = ()
    flattened_links: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """A wheel's symbolic links, which pip writes as text files: each one's name and target."""
    linker_scripts: frozenset[str] = frozenset()
    """Text under a library's name, which the linker can use and the loader cannot."""
