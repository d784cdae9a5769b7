"""GPUs by name and compute capability, and which device code runs on which."""

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from buildcfg.facts.drivers import Driver, DriverRange, branches
from buildcfg.facts.tables import Version, read_table
from buildcfg.facts.toolkits import toolkits


class Gpu(NamedTuple):
    sm: int
    generation: str
    boards: tuple[str, ...]


@cache
def gpus() -> dict[int, Gpu]:
    return {
        int(row["sm"]): Gpu(
            int(row["sm"]), row["generation"], tuple(filter(None, row["boards"].split(",")))
        )
        for row in read_table("gpus")
    }


def is_jetson(sm: int) -> bool:
    gpu = gpus().get(sm)
    return gpu is not None and any(board.startswith("Jetson") for board in gpu.boards)


def gpus_beside(machines: Collection[str]) -> list[int]:
    """The capabilities that real boards have. Jetsons come only with their own Arm CPU."""
    return [
        sm
        for sm, gpu in gpus().items()
        if gpu.boards and ("aarch64" in machines or not is_jetson(sm))
    ]


def gpu_label(sm: int) -> str:
    """`sm_70 (V100)`."""
    gpu = gpus().get(sm)
    return f"sm_{sm} ({gpu.boards[0]})" if gpu and gpu.boards else f"sm_{sm}"


def sm_of_board(name: str) -> int | None:
    """The capability of a board, also as the driver names it: `NVIDIA A100-SXM4-80GB`."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    while words and words[0] in ("nvidia", "tesla", "geforce", "quadro"):
        del words[0]
    known = {
        board.lower().replace(" ", ""): gpu.sm for gpu in gpus().values() for board in gpu.boards
    }
    while words and "".join(words) not in known:
        if not re.fullmatch(_BOARD_VARIANT, words.pop()):
            return None
    return known.get("".join(words))


_BOARD_VARIANT = (
    r"sxm\d?|pcie|nvl\d*|\d+gb?|hbm\d?e?|ti|super|generation|blackwell|server|workstation|edition"
)


@cache
def drivers_for_gpu(sm: int) -> DriverRange:
    """The drivers that can drive this GPU; none for one that the tables do not know."""
    introduced = next((t.version for t in toolkits() if str(sm) in t.targets), None)
    first = next((b.number for b in branches() if introduced and b.cuda >= introduced), None)
    if first is None:
        return DriverRange()
    dropped = [Driver(branch.number) for branch in branches() if branch.oldest_sm > sm]
    return DriverRange.between(Driver(first), *dropped[:1])


# NVIDIA's programming guide leaves Tegra out of its promise that SASS runs on later GPUs of the
# same major version. nvlink 13.0 refuses to mix these with others, and nvlink 13.2 no longer does.
_TEGRA = (32, 53, 62, 72, 87, 88, 101)
_TEGRA_JOINS = (13, 2)


def sass_runs_on(target: int, suffix: str, gpu: int, release: Version = ()) -> bool:
    """`release` is the CUDA version of the code or of the driver, whichever is older."""
    is_apart = (target in _TEGRA or gpu in _TEGRA) and release < _TEGRA_JOINS
    if suffix == "a" or is_apart:
        return gpu == target
    return gpu // 10 == target // 10 and gpu >= target


def ptx_runs_on(target: int, suffix: str, gpu: int) -> bool:
    """Whether PTX suits the GPU. The driver must also know its ISA version."""
    return sass_runs_on(target, suffix, gpu) if suffix else gpu >= target
