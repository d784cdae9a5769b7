"""What `gen` decided, and what a project calls it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from buildcfg.facts.cpus import Cpu
from buildcfg.facts.tables import Version, dotted
from buildcfg.findings import Finding, Severity
from buildcfg.profile import Profile

Value_co = TypeVar("Value_co", covariant=True)
Linkage = Literal["static", "shared"]
Blas = Literal["mkl", "openblas", "blis", "generic", "none"]
MklLink = Literal["auto", "single", "layered"]
OpenMp = Literal["gnu", "llvm", "intel", "none"]
Nvml = Literal["link", "lazy", "off"]


class GpuCode(NamedTuple):
    """The code to build for one GPU: real code, PTX or both."""

    sm: int
    suffix: str
    real: bool
    ptx: bool

    @property
    def name(self) -> str:
        return f"{self.sm}{self.suffix}"

    @property
    def cmake(self) -> str:
        if self.real and self.ptx:
            return self.name
        return f"{self.name}-real" if self.real else f"{self.name}-virtual"

    @property
    def capability(self) -> str:
        return f"{self.sm // 10}.{self.sm % 10}"

    @property
    def dotted(self) -> str:
        return f"{self.capability}{self.suffix}{'+PTX' if self.ptx else ''}"


class Decision(Generic[Value_co]):
    """A value with the reason for it. The value is None where the project decides."""

    def __init__(self, value: Value_co | None = None, reason: str = "") -> None:
        self.value = value
        self.reason = reason

    @property
    def text(self) -> str:
        """The value as flags.cmake, JSON and project files spell it."""
        if isinstance(self.value, list):
            return ";".join(gpu.cmake for gpu in self.value)
        return dotted(self.value) if type(self.value) is tuple else str(self.value)


UNDECIDED: Decision[Any] = Decision()


class Decisions(NamedTuple):
    cuda: Decision[Literal["on", "off"]]
    cuda_version: Decision[Version]
    cuda_newest: Decision[Version]
    cuda_root: Decision[str]
    gpus: Decision[list[GpuCode]]
    compression: Decision[Literal["lz4"]]
    libcuda: Decision[Literal["link", "lazy"]]
    nvml: Decision[Nvml]
    blas: Decision[Blas]
    blas_integers: Decision[Literal[32, 64]]
    blas_link: Decision[MklLink]
    blas_root: Decision[str]
    openmp: Decision[OpenMp]
    cudart: Decision[Linkage]
    nccl: Decision[Linkage]
    cudnn: Decision[Linkage]
    blas_linkage: Decision[Linkage]
    libstdcxx: Decision[Linkage]
    arch: Decision[Literal["x86_64", "aarch64"]]
    cpu: Decision[Cpu]
    glibc: Decision[Version]
    page_size: Decision[int]
    relocations: Decision[Literal["classic"]]

    def made(self) -> Iterator[tuple[str, Decision[object]]]:
        """Those that have a value, each with its name."""
        return ((name, each) for name, each in self._asdict().items() if each.value is not None)

    @property
    def links_blas(self) -> bool:
        return self.blas.value not in (None, "none")


class Setting(NamedTuple):
    """One of a project's variables."""

    name: str
    value: str
    reason: str
    formats: tuple[str, ...]
    found: bool = False
    """The value is the name of something that is found when CMake runs."""
    needs_cmake: str = ""


class Objection(NamedTuple):
    """A promise that a project cannot keep, in the words of its project file."""

    rule: str
    severity: Severity
    reason: str
    fix: str


@dataclass(frozen=True)
class Plan:
    profile: Profile
    project: str
    has_project_file: bool
    cmake_names: tuple[str, ...]
    """What the project passes to `project()`; none if any project will do."""
    decisions: Decisions
    settings: tuple[Setting, ...]
    omitted: tuple[Setting, ...]
    """Standard variables that this project must not see, but any other should."""
    quirks: tuple[str, ...]
    objections: tuple[Objection, ...]
    warnings: tuple[Finding, ...] = ()
