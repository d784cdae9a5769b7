"""Whether a file's GPU code runs on one GPU with one driver."""

from typing import Literal, NamedTuple

from buildcfg.elf.device_code import DeviceCode, Image, Unit
from buildcfg.facts.drivers import (
    ZSTD_FATBIN_DRIVER,
    Driver,
    branch_of,
    branches,
    first_driver_for_ptx,
)
from buildcfg.facts.libraries import is_nvidias_own
from buildcfg.facts.tables import dotted
from buildcfg.loader import File

Status = Literal["native", "JIT", "partial", "no"]
BEST_FIRST: tuple[Status, ...] = ("native", "JIT", "partial", "no")

Excuse = Literal["sure", "unsure", "none"]
"""Whether the files show that the program picks other kernels on a GPU that a unit lacks."""


class Obstacle(NamedTuple):
    """Why a driver cannot use an image that suits the GPU."""

    driver: Driver
    """The first that can."""
    ptx: str = ""
    """The PTX version that older drivers do not know; empty where zstd is the obstacle."""


class Coverage(NamedTuple):
    total: int
    """The number of units that have kernels."""
    lacking: dict[Excuse, dict[Unit, int]]
    """The units that have no image for this GPU, by what may excuse them."""
    obstacle: Obstacle | None
    """Set where the driver is too old for the only images that suit some unit."""
    needs_jit: bool
    leans_on_groups: bool

    @property
    def status(self) -> Status:
        if self.obstacle or "none" in self.lacking:
            return "no"
        return "partial" if self.lacking else "JIT" if self.needs_jit else "native"


class GpuCode(NamedTuple):
    """One file's need of a GPU that its code suits."""

    file: File
    rivals: tuple[DeviceCode, ...] = ()
    """For a file that is only GPU code, those beside it, of which a program may pick one."""

    @property
    def code(self) -> DeviceCode:
        return self.file.binary.device_code

    def on(self, sm: int, driver: Driver | None) -> Coverage:
        """With no driver given, PTX and compression are taken to be accepted."""
        release = min(self.code.toolkits, default=())
        if driver:
            release = min(release, branch_of(driver).cuda)
        served: dict[Unit, int] = {}
        lacking: dict[Unit, int] = {}
        blocked: dict[Unit, Obstacle] = {}
        needs_jit = leans_on_groups = False
        for unit, count in self.code.units.items():
            own = [image for image in unit.images if image.suits(sm, release)]
            suitable = own or [image for image in unit.relinkable if image.suits(sm, release)]
            usable = [
                image for image in suitable if not driver or _obstacle(image).driver <= driver
            ]
            # A unit with no kernels needs no image, but one that the driver rejects breaks it.
            if suitable and not usable:
                blocked[unit] = min(map(_obstacle, suitable))
            if unit.has_kernels and not is_opaque(unit):
                (served if suitable else lacking)[unit] = count
                needs_jit |= bool(usable) and (not own or all(i.kind == "ptx" for i in usable))
                leans_on_groups |= bool(usable) and all(image.grouped for image in usable)
        by_excuse: dict[Excuse, dict[Unit, int]] = {}
        for unit, count in lacking.items():
            by_excuse.setdefault(self._excuse(unit, sm, served), {})[unit] = count
        running = {unit: count for unit, count in served.items() if unit not in blocked}
        for unit in [unit for unit in blocked if self._is_nvidias(unit)]:
            # The PTX in NVIDIA's libraries is a fallback, which they do without on older drivers.
            if blocked[unit].ptx and self._excuse(unit, sm, running) == "sure":
                by_excuse.setdefault("sure", {})[unit] = self.code.units[unit]
                del blocked[unit]
        obstacle = max(blocked.values(), default=None)
        total = sum(served.values()) + sum(lacking.values())
        return Coverage(total, by_excuse, obstacle, needs_jit, leans_on_groups)

    def stranded_kernels(self, unit: Unit, sm: int) -> set[str]:
        """The unit's kernels that no unit with code for this GPU has too."""
        stranded = set(self.code.kernels.get(unit, ()))
        for code in (self.code, *self.rivals):
            for other, names in code.kernels.items():
                if any(image.suits(sm) for image in other.images):
                    stranded -= names
        return stranded

    def _is_nvidias(self, unit: Unit) -> bool:
        return unit.names == "nvidia" or is_nvidias_own(self.file.library_name)

    def _excuse(self, unit: Unit, sm: int, served: dict[Unit, int]) -> Excuse:
        code = self.code
        rival_units = (other for rival in self.rivals for other in rival.units)
        if not served and not any(i.suits(sm) for other in rival_units for i in other.images):
            return "none"
        if self._is_nvidias(unit):
            # NVIDIA builds general kernels for each GPU that a library supports.
            is_supported = any(map(_spans_generations, served))
            return (
                "sure" if is_supported or any(u.has_special_targets for u in code.units) else "none"
            )
        if unit.images and all(image.suffix for image in unit.images):
            return "sure"
        if unit.names == "read" and not self.stranded_kernels(unit, sm):
            return "sure"
        # What most of the file was built for is its general list of GPUs.
        general = max(
            filter(_spans_generations, code.units), key=code.units.__getitem__, default=None
        )
        if general and unit.images == general.images and code.units[general] > sum(served.values()):
            return "none"
        has_nvidias = any(other.names == "nvidia" for other in code.units)
        is_unclear = unit.names == "unreadable" or unit.has_special_targets or has_nvidias
        return "unsure" if is_unclear else "none"


def is_opaque(unit: Unit) -> bool:
    """It has only LTO IR, which a later link turns into code, or images of an unknown kind."""
    return bool(unit.images) and all(image.kind in ("lto", "unknown") for image in unit.images)


def has_kernels(code: DeviceCode) -> bool:
    return any(unit.has_kernels for unit in code.units)


def own_gpus(code: DeviceCode) -> list[int]:
    """The GPUs that the kernels were built for."""
    units = (unit for unit in code.units if unit.has_kernels)
    return sorted({i.sm for unit in units for i in unit.images if i.kind in ("sass", "ptx")})


def targets(codes: list[DeviceCode], kind: str) -> tuple[str, ...]:
    found = {target for code in codes for target in code.targets(kind)}
    return tuple(f"{sm}{suffix}" for sm, suffix in sorted(found))


def _obstacle(image: Image) -> Obstacle:
    obstacles = [Obstacle(Driver(0))]
    if image.kind == "ptx":
        first = first_driver_for_ptx(image.isa) or Driver(branches()[-1].number + 1)
        # Any driver of that branch knows its PTX, also one before the general release.
        obstacles.append(Obstacle(Driver(first.branch), dotted(image.isa)))
    if image.compression == "zstd":
        obstacles.append(Obstacle(ZSTD_FATBIN_DRIVER))
    return max(obstacles)


def _spans_generations(unit: Unit) -> bool:
    return len({image.sm // 10 for image in unit.images}) > 1
