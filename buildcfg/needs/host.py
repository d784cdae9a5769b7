"""One machine, and what a set of files asks of its driver."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple

from buildcfg.elf.records import Binary
from buildcfg.facts.containers import (
    APPTAINER_FOLDER,
    CAPABILITY_STEMS,
    DRIVER_FOLDERS,
    Runtime,
    capabilities_named,
)
from buildcfg.facts.drivers import Driver, DriverRange
from buildcfg.facts.libraries import (
    DriverLibrary,
    driver_libraries,
    driver_library,
    is_nvidias_own,
    stem,
)
from buildcfg.facts.symbols import LIBCUDA, NVML
from buildcfg.loader import NOWHERE, Candidate, File, Loaded, Process
from buildcfg.needs.artifact import Artifact
from buildcfg.profile import Profile
from buildcfg.sources.installed import Distribution
from buildcfg.target import Target
from buildcfg.target.driver_copy import DriverCopy, compat_locations, describe_copy
from buildcfg.target.machine import Machine
from buildcfg.vendors.cuda import is_driver_copy, is_stub


class Reason(NamedTuple):
    """Why a driver library is wanted."""

    kind: Literal["linked", "opened", "profile", "cuda", "nvml", "lazy-nvml", "video"]
    file: str | None = None


class Request(NamedTuple):
    """A driver library that is wanted, and the copy that the loader would take."""

    library: DriverLibrary
    name: str
    reason: Reason
    is_required: bool
    """Otherwise only some uses fail without it."""
    copy: DriverCopy | None
    user: Loaded
    """The file whose search finds it."""
    is_for_a_plugin: bool = False
    """Only files that their packages can do without have a use for it."""


class Setup(NamedTuple):
    """What decides how one comes by driver libraries on a machine, as evidence."""

    platform: str
    runtime: Runtime | None
    has_no_driver: bool


class Compat(NamedTuple):
    """A cuda-compat library that is not in use, but would work and is newer than the driver."""

    version: Driver
    folder: str


class Host:
    def __init__(self, machine: Machine, artifact: Artifact, profile: Profile) -> None:
        self.machine, self.artifact, self._profile = machine, artifact, profile
        self._describe = cache(lambda found: describe_copy(found, artifact.tree))
        # Stands for any program that has no run path.
        plain = File("", "/program", Binary("program", machine.arch, 0))
        self._plain = artifact.loader.load(plain)

    @cached_property
    def target(self) -> Target:
        """The profile names the GPUs, the CPU and the page size where no file does."""
        machine = self.machine
        are_known = machine.boards and all(board.sm for board in machine.boards)
        named = () if are_known else self._profile.sms
        promised = self._profile.cpu
        drivers = DriverRange.parse(f"=={self.driver}") if self.driver else None
        if machine.has_stand_in and self.driver == machine.module:
            drivers = self._profile.driver or drivers
        return Target(
            drivers=drivers,
            sms=tuple(sorted({*machine.sms, *named})),
            arch=machine.arch,
            cpu=machine.cpu or (promised if promised and promised.arch == machine.arch else None),
            glibc=machine.glibc,
            glibcxx=machine.glibcxx,
            page_size=machine.page_size or self._profile.page_size,
            is_one_machine=True,
        ).with_desktop_drivers()

    @cached_property
    def processes(self) -> list[Process]:
        """Those for this machine's CPU; the rule `machine` reports the others."""
        arch = self.machine.arch
        return [each for each in self.artifact.processes if each.root.binary.machine == arch]

    @cached_property
    def requests(self) -> list[Request]:
        """One for each library and copy of it, with the weightiest reason."""
        requests: dict[object, Request] = {}
        found = [*self._requests_of_files(), *self._requests_of_profile()]
        if self.machine.has_stand_in:
            # The runtime mounts the driver's libraries under their own names.
            found = [each for each in found if each.copy or each.name != each.library.soname]
        found.sort(key=lambda each: (self._only_looks_for_a_driver(each), each.is_for_a_plugin))
        for request in sorted(found, key=lambda each: not each.is_required):
            requests.setdefault((request.library.stem, request.copy and request.copy.file), request)
        return list(requests.values())

    @property
    def has_no_use_for_a_driver(self) -> bool:
        return all(map(self._only_looks_for_a_driver, self.requests))

    def _only_looks_for_a_driver(self, request: Request) -> bool:
        """As FFmpeg and hwloc do, which many packages for the CPU bring with them."""
        file = request.user.file
        is_installed = (
            file.path and isinstance(file.owner, Distribution) and file.path != file.argument
        )
        return bool(is_installed) and not (
            request.is_required or self.artifact.cuda[file].uses_cuda
        )

    @property
    def lacks_driver(self) -> bool:
        found = any(each.copy for each in self.requests) or self.find(LIBCUDA) or self.find(NVML)
        return self.machine.has_stand_in or not (found or self.machine.module)

    @cached_property
    def driver(self) -> Driver | None:
        """The version that CUDA programs meet: cuda-compat's, where that works."""
        used = (each.copy for each in self.requests if each.name == LIBCUDA and each.copy)
        libcuda = next(used, None) or self.find(LIBCUDA)
        if libcuda and (not self.machine.module or self.is_forward_compatible(libcuda)):
            return libcuda.version
        return self.machine.module

    @cached_property
    def compat_copies(self) -> list[DriverCopy]:
        """The libcuda of each cuda-compat package in its usual place, in use or not."""
        tree = self.artifact.tree
        found = ((tree.find(location), location) for location in compat_locations(tree))
        return [self._describe(Candidate(file, place, NOWHERE)) for file, place in found if file]

    def compat_within(self, drivers: DriverRange) -> Compat | None:
        for copy in filter(self.is_forward_compatible, self.compat_copies):
            if copy.version and copy.version in drivers:
                return Compat(copy.version, copy.folder)
        return None

    @cached_property
    def capabilities(self) -> set[str]:
        """Those that the files show."""
        libraries = {name: driver_libraries()[of] for name, of in CAPABILITY_STEMS.items()}
        return {
            name
            for name, library in libraries.items()
            if (copy := self.find(library.soname)) and not self.is_stub(copy)
        }

    @property
    def claimed_capabilities(self) -> set[str]:
        return capabilities_named(self.machine.capabilities_variable or "")

    @property
    def is_asked_for_cuda(self) -> bool:
        return "compute" in self._required_capabilities()

    def setup(self, has_no_driver: bool) -> Setup:
        return Setup(self.machine.platform, self.machine.runtime, has_no_driver)

    def find(self, name: str, user: Loaded | None = None) -> DriverCopy | None:
        """The copy that a file gets when it opens this name; by default, a plain program."""
        return self._opened(name, user or self._plain.loaded[0], self._plain)

    def alternatives(self, request: Request) -> Iterator[DriverCopy]:
        """The real copies that lose the search, then those that it never passes."""
        name = request.library.soname
        found = list(self.artifact.loader.candidates(name, request.user))
        for folder in DRIVER_FOLDERS:
            file = self.artifact.tree.find(f"{folder}/{name}")
            if file and file.binary.machine == self.machine.arch:
                found.append(Candidate(file, f"{folder}/{name}", NOWHERE))
        for copy in map(self._describe, found):
            if not self.is_stub(copy) and not (request.copy and request.copy.file is copy.file):
                yield copy

    @cached_property
    def mounted_files(self) -> dict[File, bool]:
        """What a runtime may have added and no given file links, with whether it is required."""
        tree = self.artifact.tree
        added = (name for name in tree.names_in(APPTAINER_FOLDER) if not driver_library(name))
        files = {tree.find(f"{APPTAINER_FOLDER}/{name}"): False for name in added}
        files |= {each.copy.file: each.is_required for each in reversed(self.requests) if each.copy}
        linked = set(self.artifact.files)
        return {file: required for file, required in files.items() if file and file not in linked}

    def can_link_libcuda(self, driver: DriverCopy) -> bool:
        folders = (
            driver.folder,
            *self.machine.link_folders,
            *self.machine.environment.default_folders,
        )
        return any(self.artifact.tree.resolve(f"{each}/libcuda.so") for each in folders if each)

    def real_path(self, location: str) -> str:
        return self.artifact.tree.resolve(location) or location

    def is_stub(self, copy: DriverCopy) -> bool:
        # The real libraries of WSL and Tegra reach the kernel through other libraries.
        may_be = self.machine.platform == "linux" or "/stubs/" in copy.location + copy.file.location
        return may_be and is_stub(copy.file)

    def is_forward_compatible(self, copy: DriverCopy) -> bool:
        """Whether this is a cuda-compat library that is known to suit the module and the GPUs."""
        module = self.machine.module
        if not (copy.is_compat and copy.version and module and copy.version > module):
            return False
        accepts = not copy.accepted_branches or module.branch in copy.accepted_branches
        return accepts and not self.consumer_boards

    @property
    def consumer_boards(self) -> list[str]:
        names = dict.fromkeys(board.name for board in self.machine.boards)
        return [name for name in names if "GEFORCE" in name.upper() or "TITAN" in name.upper()]

    def _opened(self, name: str, user: Loaded, process: Process) -> DriverCopy | None:
        for link in (link for each in process.loaded for link in each.links):
            if link.file and name in (link.name, link.file.binary.soname):
                location = next(e.location for e in process.loaded if e.file is link.file)
                return self._describe(Candidate(link.file, location, link.found_by))
        found = self.artifact.loader.find(name, user)
        return self._describe(found) if found else None

    def _requests_of_files(self) -> Iterator[Request]:
        wanted, reach = self._required_capabilities(), self.artifact.reach
        opened_at_run_time = cache(self._opened_at_run_time)
        for process in self.processes:
            # A prefix may hold stubs and compat libraries that nothing loads.
            for user in () if is_driver_copy(process.root) else process.loaded:
                linked = self.artifact.cuda[user.file].driver_needed
                for name in dict.fromkeys([*linked, *opened_at_run_time(user.file)]):
                    library, copy = (
                        driver_libraries()[stem(name)],
                        self._opened(name, user, process),
                    )
                    # NVIDIA's profilers look for every interface that they could trace.
                    is_incidental = is_nvidias_own(user.file.library_name) and name not in (
                        LIBCUDA,
                        NVML,
                        *linked,
                    )
                    is_wanted = not is_incidental and not wanted.isdisjoint(
                        library.capabilities[:1]
                    )
                    yield Request(
                        library,
                        name,
                        Reason("linked" if name in linked else "opened", user.file.name),
                        is_wanted or (name in linked and reach.cannot_avoid(user.file, name)),
                        copy,
                        user,
                        not copy and (is_incidental or reach.of(user.file) != "required"),
                    )

    def _opened_at_run_time(self, file: File) -> list[str]:
        cuda = self.artifact.cuda[file]
        stems = set(map(stem, cuda.driver_opened))
        if cuda.uses_cuda:
            stems.add("libcuda")
        libraries = [driver_libraries()[name] for name in sorted(stems) if not is_driver_copy(file)]
        # Profilers name obscure ones, such as Vulkan SC's, that no capability has.
        return [each.soname for each in libraries if each.capabilities and "<" not in each.soname]

    def _requests_of_profile(self) -> Iterator[Request]:
        has_files = bool(self.artifact.given)
        if has_files or self._profile != Profile(waivers=self._profile.waivers):
            reasons = dict.fromkeys(self._required_capabilities(), Reason("profile"))
        else:
            reasons = {"compute": Reason("cuda"), "utility": Reason("nvml")}
        for capability, reason in sorted(reasons.items()):
            yield self._plain_request(capability, reason, True)
        if self._profile.nvml in ("auto", "lazy") and not has_files:
            yield self._plain_request("utility", Reason("lazy-nvml"), False)
        if not has_files and "video" in self.claimed_capabilities and reasons:
            yield self._plain_request("video", Reason("video"), False)

    def _plain_request(self, capability: str, reason: Reason, is_required: bool) -> Request:
        library = driver_libraries()[CAPABILITY_STEMS[capability]]
        name = library.soname
        return Request(library, name, reason, is_required, self.find(name), self._plain.loaded[0])

    def _required_capabilities(self) -> set[str]:
        profile = self._profile
        wanted = set(profile.features)
        if profile.nvml == "link":
            wanted.add("utility")
        names_cuda = profile.cuda_version or profile.driver or profile.gpus or wanted
        if names_cuda and profile.cuda != "none" and not profile.driverless:
            wanted.add("compute")
        return wanted
