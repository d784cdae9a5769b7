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
from buildcfg.facts.gpus import ptx_runs_on, sass_runs_on
from buildcfg.facts.tables import Version, dotted

Status = Literal["native", "JIT", "partial", "no"]
BEST_FIRST: tuple[Status, ...] = ("native", "JIT", "partial", "no")


class Obstacle(NamedTuple):
    """Why a driver cannot use an image that suits the GPU."""

    driver: Driver
    """The first that can."""
    ptx: str = ""
    """The PTX version that older drivers do not know; empty where zstd is the obstacle."""


class Coverage(NamedTuple):
    total: int
    """The number of units that need an image."""
    lacking: dict[Unit, int]
    """The units that have no image for this GPU."""
    dispatches: bool
    """Whether the file picks its kernels by GPU, and so can do without those units."""
    obstacle: Obstacle | None
    """Set where the driver is too old for the only images that suit some unit."""
    needs_jit: bool
    leans_on_groups: bool

    @property
    def status(self) -> Status:
        if self.obstacle or (self.lacking and not self.dispatches):
            return "no"
        return "partial" if self.lacking else "JIT" if self.needs_jit else "native"


def coverage(code: DeviceCode, sm: int, driver: Driver | None) -> Coverage:
    """With no driver given, PTX and compression are taken to be accepted."""
    lacking: dict[Unit, int] = {}
    served: dict[Unit, int] = {}
    blocked: dict[Unit, Obstacle] = {}
    needs_jit = leans_on_groups = False
    release = min(code.toolkits, default=())
    if driver:
        release = min(release, branch_of(driver).cuda)
    for unit, count in code.units.items():
        if is_opaque(unit):
            continue
        own = [image for image in unit.images if _suits(image, sm, release)]
        suitable = own or [image for image in unit.relinkable if _suits(image, sm, release)]
        usable = [image for image in suitable if not driver or _obstacle(image).driver <= driver]
        # A unit with no kernels needs no image, but one that the driver rejects still breaks it.
        if suitable and not usable:
            blocked[unit] = min(map(_obstacle, suitable))
        if not unit.has_kernels:
            continue
        (served if suitable else lacking)[unit] = count
        if usable:
            needs_jit |= not own or all(image.kind == "ptx" for image in usable)
            leans_on_groups |= all(image.grouped for image in usable)
    has_special_units = any(image.suffix for unit in code.units for image in unit.images)
    dispatches = bool(served) and (has_special_units or any(map(_spans_generations, served)))
    total = sum(served.values()) + sum(lacking.values())
    obstacle = max(blocked.values(), default=None)
    return Coverage(total, lacking, dispatches, obstacle, needs_jit, leans_on_groups)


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


def _suits(image: Image, sm: int, release: Version) -> bool:
    if image.kind == "sass":
        return sass_runs_on(image.sm, image.suffix, sm, release)
    return image.kind == "ptx" and ptx_runs_on(image.sm, image.suffix, sm)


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
