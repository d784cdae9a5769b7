"""A profile: where a native build must run."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from buildcfg.facts.cpus import Cpu
from buildcfg.facts.drivers import DriverRange
from buildcfg.facts.linkers import Linker
from buildcfg.facts.tables import Version
from buildcfg.facts.toolkits import Toolkit, find_toolkit

FORMAT = 1

BlasVendor = Literal[
    "mkl", "openblas", "blis", "armpl", "nvpl", "libsci", "atlas", "generic", "none"
]


class GpuTarget(NamedTuple):
    sm: int
    suffix: str = ""
    """`a` for code of this GPU alone, `f` for code of its family."""
    code: str = ""
    """What `gen` must build: `real`, `virtual` or `both`. Empty leaves the choice to it.

    `bare` is a number alone, as in `90`. CMake and Spack build real code and PTX for that, so
    `gen` does too, but it promises no more than the empty code does.
    """

    @property
    def name(self) -> str:
        return f"{self.sm}{self.suffix}"

    def __str__(self) -> str:
        if not self.code:
            return f"sm_{self.name}"
        return self.name + {"bare": "", "both": "+PTX"}.get(self.code, f"-{self.code}")


class Waiver(NamedTuple):
    rule: str
    path: str
    reason: str


@dataclass(frozen=True)
class Profile:
    """None, or an empty list of GPUs or features, is no promise."""

    description: str | None = None
    project: str | None = None
    """`name`, `name@version`, or the absolute path of a project file."""
    cuda: Version | Literal["none"] | None = None
    driver: DriverRange | None = None
    gpus: tuple[GpuTarget, ...] = ()
    nvml: Literal["auto", "link", "lazy", "off"] | None = None
    driverless: bool | None = None
    features: tuple[str, ...] = ()
    cuda_root: str | None = None
    blas: BlasVendor | None = None
    blas_integers: Literal[32, 64] | None = None
    blas_link: Literal["auto", "single", "layered"] | None = None
    blas_root: str | None = None
    openmp: Literal["gnu", "llvm", "intel", "nvidia", "cray", "none"] | None = None
    static: tuple[str, ...] | None = None
    """Once set, the libraries listed are static and the other choices are shared."""
    linker: Linker | None = None
    arch: Literal["x86_64", "aarch64"] | None = None
    cpu: Cpu | None = None
    glibc: Version | None = None
    glibcxx: Version | None = None
    page_size: int | None = None
    waivers: tuple[Waiver, ...] = ()
    files: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The files that it was read from: its own, those that it extends, and its project file."""

    @property
    def cuda_version(self) -> Version | None:
        """Major and minor; None for a CPU build or no promise."""
        return self.cuda[:2] if isinstance(self.cuda, tuple) else None

    @property
    def toolkit(self) -> Toolkit | None:
        """None also for a version that the tables do not know."""
        return find_toolkit(self.cuda_version) if self.cuda_version else None

    @property
    def sms(self) -> list[int]:
        return sorted({gpu.sm for gpu in self.gpus})
