"""What the readers say about a file's GPU code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from buildcfg.facts.gpus import ptx_runs_on, sass_runs_on
from buildcfg.facts.tables import Version


class Image(NamedTuple):
    """One build of a unit's device code."""

    kind: Literal["sass", "ptx", "lto", "unknown"]
    sm: int
    suffix: str
    isa: Version
    """The PTX version; empty for the other kinds."""
    compression: Literal["", "lz4", "zstd"]
    grouped: bool = False

    @property
    def target(self) -> str:
        return f"{self.sm}{self.suffix}"

    def suits(self, sm: int, release: Version = ()) -> bool:
        """`release` is the older of the toolkit's and the driver's CUDA, which matters on Tegra."""
        if self.kind == "sass":
            return sass_runs_on(self.sm, self.suffix, sm, release)
        return self.kind == "ptx" and ptx_runs_on(self.sm, self.suffix, sm)


class Unit(NamedTuple):
    """The device code of one source file. The driver picks one image of each unit."""

    images: tuple[Image, ...]
    has_kernels: bool
    relinkable: tuple[Image, ...] = ()
    """For a device-linked unit, what all its relocatable parts have. The driver links those anew
    for a GPU that no image suits."""
    names: Literal["", "read", "nvidia", "unreadable"] = ""
    """What came of reading its kernels' names, if that was tried. `nvidia` means that they show
    it to come from one of NVIDIA's static libraries."""

    @property
    def has_special_targets(self) -> bool:
        """Whether it has code for one GPU alone (`90a`) or for one family (`100f`)."""
        return any(image.suffix for image in self.images)


@dataclass(frozen=True, slots=True)
class DeviceCode:
    units: Mapping[Unit, int] = field(default_factory=dict)
    """Each distinct set of images, and how many units have it."""
    sizes: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """Stored bytes by kind and target."""
    toolkits: frozenset[Version] = frozenset()
    kernels: Mapping[Unit, frozenset[str]] = field(default_factory=dict)
    """The kernels of the units whose names were read."""

    def targets(self, kind: str) -> set[tuple[int, str]]:
        return {(i.sm, i.suffix) for unit in self.units for i in unit.images if i.kind == kind}
