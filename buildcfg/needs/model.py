"""The constraints that files put on a machine, each with its cause."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from buildcfg.facts.drivers import Driver, DriverRange, branches
from buildcfg.facts.symbols import drivers_exporting
from buildcfg.facts.toolkits import runtime_floor
from buildcfg.loader import File, Link
from buildcfg.needs.coverage import GpuCode, Obstacle, own_gpus
from buildcfg.needs.cpu import CpuNeeds
from buildcfg.needs.versions import VersionNeed, version_needs
from buildcfg.vendors.cuda import CudaUse, Runtime, is_driver_copy


class RuntimeNeed(NamedTuple):
    """A CUDA runtime starts only on a driver that is new enough."""

    file: File
    drivers: DriverRange
    """Where the minor release is not known, those that are surely enough."""
    runtime: Runtime


class ImportNeed(NamedTuple):
    """A file loads only on the drivers that export what it imports."""

    file: File
    drivers: DriverRange
    symbols: tuple[str, ...]


class GpuCodeNeed(NamedTuple):
    """On other drivers, none of the GPUs that a file was built for can run its code."""

    file: File
    drivers: DriverRange
    obstacle: Obstacle


DriverNeed = RuntimeNeed | ImportNeed | GpuCodeNeed


class Needs(NamedTuple):
    drivers: list[DriverNeed]
    versions: dict[File, list[VersionNeed]]
    """Only of the libraries that each machine supplies itself."""
    gpu_code: list[GpuCode]
    cpu: CpuNeeds

    @property
    def working_drivers(self) -> DriverRange | None:
        """The drivers that meet every need; None if nothing has a use for a driver."""
        working = DriverRange.between(branches()[0].first_release)
        for need in self.drivers:
            working &= need.drivers
        return working if self.drivers else None

    def of_files(self, files: Collection[File]) -> "Needs":
        return Needs(
            [need for need in self.drivers if need.file in files],
            {file: needs for file, needs in self.versions.items() if file in files},
            [need for need in self.gpu_code if need.file in files],
            self.cpu.of_files(files),
        )


def needs_of(uses: Mapping[File, CudaUse], links: list[tuple[File, Link]]) -> Needs:
    supplied = {(user, link.name) for user, link in links if _comes_from_the_system(link.file)}
    own = {(user, link.name) for user, link in links} - supplied
    clients = [file for file in uses if not is_driver_copy(file)]
    return Needs(
        [need for file in clients for need in _driver_needs(file, uses[file])],
        {
            file: [need for need in version_needs(file) if (file, need.library) not in own]
            for file in uses
        },
        _gpu_code([file for file in clients if file.binary.device_code.units]),
        CpuNeeds([f for f in clients if f.binary.cpu and not _comes_from_the_system(f)], links),
    )


def _gpu_code(files: list[File]) -> list[GpuCode]:
    folders = {f: f.location.rpartition("/")[0] for f in files if f.binary.kind == "gpu-code"}
    loose = defaultdict(list)
    for file, folder in folders.items():
        loose[folder].append(file.binary.device_code)
    rivals = {folder: tuple(codes) for folder, codes in loose.items()}
    return [GpuCode(file, rivals[folders[file]] if file in folders else ()) for file in files]


def _comes_from_the_system(library: File | None) -> bool:
    """Whether each machine supplies its own copy, whatever this one happens to have."""
    return not library or (
        not library.argument and library.location.startswith(("/lib", "/usr/lib"))
    )


def _driver_needs(file: File, cuda: CudaUse) -> Iterator[DriverNeed]:
    for runtime in cuda.runtimes:
        if floor := runtime_floor(runtime.releases[-1]):
            yield RuntimeNeed(file, DriverRange.between(floor), runtime)
    by_drivers = defaultdict(list)
    for name in cuda.driver_imports:
        if (drivers := drivers_exporting(name)) is not None:
            by_drivers[drivers].append(name)
    for drivers, names in by_drivers.items():
        yield ImportNeed(file, drivers, tuple(names))
    gpu_code = GpuCode(file)
    obstacles = [gpu_code.on(sm, Driver(0)).obstacle for sm in own_gpus(gpu_code.code)]
    if obstacles and all(obstacles):
        first = min(filter(None, obstacles))
        yield GpuCodeNeed(file, DriverRange.between(first.driver), first)
