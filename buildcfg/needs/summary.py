"""An artifact's needs summed up: each floor, with what sets it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from buildcfg.facts.drivers import Driver, DriverRange, branches, general_release
from buildcfg.facts.gpus import drivers_for_gpu, gpus
from buildcfg.facts.tables import Version
from buildcfg.findings import Unreadable
from buildcfg.loader import File
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.coverage import BEST_FIRST, Status, has_kernels, targets
from buildcfg.needs.cpu import CpuFloor
from buildcfg.needs.model import DriverNeed, Needs
from buildcfg.needs.numerics import Provider
from buildcfg.vendors.cuda import CudaUse, Runtime


class Floor(NamedTuple):
    version: Version
    evidence: str
    """A symbol of that version, or else the version's name."""
    path: str
    files: tuple[File, ...]
    """All that need that version."""


@dataclass(frozen=True)
class Requirements:
    files: dict[File, CudaUse]
    deciding: frozenset[File]
    """Without the optional files and the alternatives that set no floor."""
    unreadable: tuple[Unreadable, ...]
    skipped: tuple[Unreadable, ...]
    needs: Needs
    drivers: DriverRange | None
    """Those on which it loads and starts; None if it has no use for a driver."""
    floors: dict[str, Floor]
    """By family: GLIBC, GLIBCXX, CXXABI, GCC."""
    cpu: CpuFloor | None
    """None where there is no x86-64 code."""
    runtimes: tuple[Runtime, ...]
    sass: tuple[str, ...]
    ptx: tuple[str, ...]
    sizes: dict[tuple[str, str], int]
    grid: dict[int, dict[int, Status]]
    """By GPU and driver branch, where the branch drives the GPU. Empty with no kernels."""
    blas: tuple[Provider, ...]
    openmp: tuple[Provider, ...]
    external: tuple[str, ...]

    @property
    def machines(self) -> list[str]:
        return sorted({file.binary.machine for file in self.files} - {""})

    @property
    def driver_floor(self) -> Driver | None:
        return general_release(self.drivers.oldest) if self.drivers else None

    @property
    def driver_needs(self) -> list[DriverNeed]:
        """The strictest first."""
        impossible = [need for need in self.needs.drivers if not need.drivers]
        others = [need for need in self.needs.drivers if need.drivers]
        others.sort(key=lambda need: general_release(need.drivers.oldest), reverse=True)
        return impossible + others

    @property
    def driver_floor_files(self) -> list[File]:
        """All that need the newest driver."""
        floors = [
            (n.drivers and general_release(n.drivers.oldest), n.file) for n in self.driver_needs
        ]
        return [file for floor, file in floors if floor == floors[0][0]]

    @property
    def toolkits(self) -> list[str]:
        """`12.4`, or `12` where nothing shows the minor release."""
        exact = {runtime.releases[0] for runtime in self.runtimes if len(runtime.releases) == 1}
        telling = [r for r in self.runtimes if len(r.releases) == 1 or exact.isdisjoint(r.releases)]
        return list(dict.fromkeys(r.release for r in sorted(telling, key=lambda r: r.releases)))

    @property
    def driver_needed(self) -> list[str]:
        uses = (cuda for file, cuda in self.files.items() if file in self.deciding)
        return sorted({name for cuda in uses for name in cuda.driver_needed})

    @property
    def driver_opened(self) -> list[str]:
        uses = self.files.values()
        opened = {name for cuda in uses for name in (*cuda.driver_opened, *cuda.driver_needed)}
        return sorted(opened.difference(self.driver_needed))

    def best_status(self, sm: int) -> Status:
        return min(self.grid.get(sm, {}).values(), key=BEST_FIRST.index, default="no")


def summarise(artifact: Artifact, with_archives: bool = False) -> Requirements:
    # Archives beside libraries are for other people's builds, and do not decide where this runs.
    running = [file for file in artifact.files if not file.binary.is_link_input or with_archives]
    running = [file for file in running if _counts(file, artifact)] or artifact.files
    needs = artifact.needs.of_files(set(running))
    own = [file for file in running if file.argument]
    codes = [file.binary.device_code for file in own]
    sizes: Counter[tuple[str, str]] = Counter()
    for code in codes:
        sizes.update(code.sizes)
    in_use = [numerics for numerics in artifact.numerics if not numerics.is_unused]
    return Requirements(
        files={file: artifact.cuda[file] for file in artifact.given},
        deciding=frozenset(running),
        unreadable=(*artifact.unreadable, *artifact.tree.unreadable),
        skipped=tuple(artifact.skipped),
        needs=needs,
        drivers=needs.working_drivers,
        floors=_floors(needs),
        cpu=needs.cpu.floor(),
        runtimes=tuple(r for file in own for r in artifact.cuda[file].runtimes[:1]),
        sass=targets(codes, "sass"),
        ptx=targets(codes, "ptx"),
        sizes=dict(sizes),
        grid=_grid(needs),
        blas=_distinct(n.blas for n in in_use) or _distinct(n.blas for n in artifact.numerics),
        openmp=_distinct(n.openmp for n in in_use)
        or _distinct(n.openmp for n in artifact.numerics),
        external=tuple(artifact.external),
    )


def _counts(file: File, artifact: Artifact) -> bool:
    """Of the files that use CUDA, only those set a floor whose fault would be an error."""
    reach, cuda = artifact.reach, artifact.cuda
    is_shipped = file.package and not reach.may_be_an_alternative(file)
    if not cuda[file].uses_cuda or is_shipped or reach.of(file) == "required":
        return True
    if reach.of(file) == "optional":
        return bool(file.package) or any(
            map(reach.is_only_way_to_the_gpu, reach.gpu_back_ends(file))
        )

    def demands(member: File) -> tuple[bool, bool, tuple[Version, ...]]:
        files = reach.loaded_by(member)
        lacks = any(each.other_release and each.user in files for each in artifact.missing)
        releases = sorted(
            (r.releases[0] for each in files for r in cuda[each].runtimes), reverse=True
        )
        return not any(cuda[each].uses_cuda for each in files), lacks, tuple(releases[:1])

    return any(file in reach.loaded_by(min(each, key=demands)) for each in reach.families_of(file))


def _distinct(groups: Iterable[tuple[Provider, ...]]) -> tuple[Provider, ...]:
    return tuple(dict.fromkeys(provider for group in groups for provider in group))


def _floors(needs: Needs) -> dict[str, Floor]:
    pairs = [(need, file) for file, versions in needs.versions.items() for need in versions]
    floors = {}
    for family in sorted({need.family for need, _ in pairs}):
        of_family = [pair for pair in pairs if pair[0].family == family]
        newest, first = max(of_family, key=lambda pair: pair[0].version)
        files = dict.fromkeys(file for need, file in of_family if need.version == newest.version)
        symbol = min(newest.symbols, default=newest.name)
        floors[family] = Floor(newest.version, symbol, first.path, tuple(files))
    return floors


def _grid(needs: Needs) -> dict[int, dict[int, Status]]:
    if not any(has_kernels(need.code) for need in needs.gpu_code):
        return {}
    drivers = needs.working_drivers
    grid: dict[int, dict[int, Status]] = {sm: {} for sm in gpus()}
    for branch in branches():
        whole = DriverRange.between(branch.first_release, Driver(branch.number + 1))
        working = whole if drivers is None else whole & drivers
        for sm in (sm for sm in grid if whole & drivers_for_gpu(sm)):
            statuses = (need.on(sm, working.oldest).status for need in needs.gpu_code)
            grid[sm][branch.number] = max(statuses, key=BEST_FIRST.index) if working else "no"
    return grid
