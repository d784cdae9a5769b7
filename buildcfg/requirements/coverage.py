"""Whether a file's device code runs on one GPU with one driver."""

from typing import Literal, NamedTuple

from buildcfg.elf.device_code import DeviceCode, Image, Unit
from buildcfg.facts.drivers import ZSTD_FATBIN_DRIVER, Driver, branches, first_driver_for_ptx
from buildcfg.facts.gpus import ptx_runs_on, sass_runs_on
from buildcfg.facts.tables import dotted

Status = Literal["native", "JIT", "partial", "no"]
BEST_FIRST: tuple[Status, ...] = ("native", "JIT", "partial", "no")


class Obstacle(NamedTuple):
    """Why a driver cannot use an image that suits the GPU."""

    driver: Driver
    """The first that can."""
    what: str


class Coverage(NamedTuple):
    status: Status
    failing: int = 0
    total: int = 0
    obstacle: Obstacle | None = None
    """Set where a newer driver would run every failing unit."""
    leans_on_groups: bool = False


def coverage(code: DeviceCode, sm: int, driver: Driver | None) -> Coverage:
    """With no driver given, PTX and compression are taken to be accepted."""
    failing = total = 0
    obstacles: list[Obstacle | None] = []
    served: list[Unit] = []
    needs_jit = leans_on_groups = False
    for unit, count in code.units.items():
        if is_opaque(unit):
            continue
        own = [image for image in unit.images if _suits(image, sm)]
        suitable = own or [image for image in unit.relinkable if _suits(image, sm)]
        usable = [image for image in suitable if not driver or _obstacle(image).driver <= driver]
        # A unit with no kernels needs no image, but one that the driver rejects still breaks it.
        if not unit.has_kernels and (usable or not suitable):
            continue
        total += count
        if usable:
            served.append(unit)
            needs_jit |= not own or all(image.kind == "ptx" for image in usable)
            leans_on_groups |= all(image.grouped for image in usable)
        else:
            failing += count
            obstacles.append(min(map(_obstacle, suitable), default=None))
    if not failing:
        return Coverage("JIT" if needs_jit else "native", 0, total, None, leans_on_groups)
    has_special_units = any(image.suffix for unit in code.units for image in unit.images)
    dispatches = served and (has_special_units or any(map(_spans_generations, served)))
    obstacle = max(filter(None, obstacles)) if all(obstacles) else None
    return Coverage("partial" if dispatches else "no", failing, total, obstacle)


def is_opaque(unit: Unit) -> bool:
    """It has only LTO IR, which a later link turns into code, or images of an unknown kind."""
    return bool(unit.images) and all(image.kind in ("lto", "unknown") for image in unit.images)


def has_kernels(code: DeviceCode) -> bool:
    return any(unit.has_kernels for unit in code.units)


def own_gpus(code: DeviceCode) -> list[int]:
    """The GPUs that the kernels were built for."""
    units = (unit for unit in code.units if unit.has_kernels)
    return sorted({i.sm for unit in units for i in unit.images if i.kind in ("sass", "ptx")})


def _suits(image: Image, sm: int) -> bool:
    if image.kind == "sass":
        return sass_runs_on(image.sm, image.suffix, sm)
    return image.kind == "ptx" and ptx_runs_on(image.sm, image.suffix, sm)


def _obstacle(image: Image) -> Obstacle:
    obstacles = [Obstacle(Driver(0), "")]
    if image.kind == "ptx":
        first = first_driver_for_ptx(image.isa) or Driver(branches()[-1].number + 1)
        # Any driver of that branch knows its PTX, also one before the general release.
        obstacles.append(Obstacle(Driver(first.branch), f"PTX {dotted(image.isa)}"))
    if image.compression == "zstd":
        obstacles.append(Obstacle(ZSTD_FATBIN_DRIVER, "zstd-compressed device code"))
    return max(obstacles)


def _spans_generations(unit: Unit) -> bool:
    return len({image.sm // 10 for image in unit.images}) > 1
