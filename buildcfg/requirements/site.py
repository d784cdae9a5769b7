"""What `doctor` judges: a machine, the files to run on it, and what they ask of its driver."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from buildcfg.elf.records import Binary
from buildcfg.facts.containers import (
    APPTAINER_FOLDER,
    CAPABILITY_STEMS,
    DRIVER_FOLDERS,
    capabilities_named,
)
from buildcfg.facts.drivers import Driver, DriverRange
from buildcfg.facts.libraries import DriverLibrary, driver_libraries, driver_library, stem
from buildcfg.facts.symbols import LIBCUDA, NVML
from buildcfg.loader import File, Loaded, Process
from buildcfg.loader.process import Candidate
from buildcfg.profile import GpuTarget, Profile
from buildcfg.requirements.cuda import is_driver_copy, is_stub
from buildcfg.requirements.subject import Subject
from buildcfg.target.driver_copy import DriverCopy, describe_copy
from buildcfg.target.machine import Machine

OFF_THE_PATH = "no search path"


class Need(NamedTuple):
    library: DriverLibrary
    name: str
    why: str
    is_required: bool
    """Otherwise only some uses fail without it."""
    copy: DriverCopy | None
    user: Loaded
    """The file whose search finds it."""


class Site:
    def __init__(self, machine: Machine, subject: Subject, profile: Profile) -> None:
        self.machine, self.subject, self._profile = machine, subject, profile
        self._copies: dict[Candidate, DriverCopy] = {}
        # Stands for any program that has no run path.
        plain = File("", "/program", Binary("program", machine.arch, 0))
        self._plain = subject.loader.load(plain)

    @cached_property
    def processes(self) -> list[Process]:
        """Those for this machine's CPU; the rule `machine` reports the others."""
        arch = self.machine.arch
        return [each for each in self.subject.processes if each.root.binary.machine == arch]

    @cached_property
    def needs(self) -> list[Need]:
        """One for each library and copy of it, with the weightiest reason."""
        needs: dict[object, Need] = {}
        found = [*self._needs_of_files(), *self._needs_of_profile()]
        for need in sorted(found, key=lambda need: not need.is_required):
            needs.setdefault((need.library.stem, need.copy and need.copy.file), need)
        return list(needs.values())

    @property
    def lacks_driver(self) -> bool:
        found = any(need.copy for need in self.needs) or self.find(LIBCUDA) or self.find(NVML)
        return not (found or self.machine.module)

    @cached_property
    def driver(self) -> Driver | None:
        """The version that CUDA programs meet: cuda-compat's, where that works."""
        used = (need.copy for need in self.needs if need.name == LIBCUDA and need.copy)
        libcuda = next(used, None) or self.find(LIBCUDA)
        if libcuda and (not self.machine.module or self.is_forward_compatible(libcuda)):
            return libcuda.version
        return self.machine.module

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

    def as_profile(self, driver: Driver | None) -> Profile:
        """The machine as a profile. The given one names the GPUs where the files do not."""
        machine = self.machine
        are_known = machine.boards and all(board.sm for board in machine.boards)
        named = () if are_known else self._profile.sms
        return Profile(
            driver=DriverRange.parse(f"=={driver}") if driver else None,
            gpus=tuple(GpuTarget(sm) for sm in sorted({*machine.sms, *named})),
            arch=machine.arch,
            glibc=machine.glibc,
            glibcxx=machine.glibcxx,
            page_size=machine.page_size or self._profile.page_size,
        )

    def find(self, name: str, user: Loaded | None = None) -> DriverCopy | None:
        """The copy that a file gets when it opens this name; by default, a plain program."""
        return self._opened(name, user or self._plain.loaded[0], self._plain)

    def alternatives(self, need: Need) -> Iterator[DriverCopy]:
        """The real copies that lose the search, then those that it never passes."""
        name = need.library.soname
        found = list(self.subject.loader.candidates(name, need.user))
        for folder in DRIVER_FOLDERS:
            file = self.subject.tree.find(f"{folder}/{name}")
            if file and file.binary.machine == self.machine.arch:
                found.append(Candidate(file, f"{folder}/{name}", OFF_THE_PATH))
        for copy in map(self.describe, found):
            if not self.is_stub(copy) and not (need.copy and need.copy.file is copy.file):
                yield copy

    def from_the_host(self) -> dict[File, bool]:
        """What a runtime may have added and no given file links, with whether it is required."""
        tree = self.subject.tree
        added = (name for name in tree.names_in(APPTAINER_FOLDER) if not driver_library(name))
        files = {tree.find(f"{APPTAINER_FOLDER}/{name}"): False for name in added}
        files |= {need.copy.file: need.is_required for need in reversed(self.needs) if need.copy}
        linked = set(self.subject.files)
        return {file: required for file, required in files.items() if file and file not in linked}

    def describe(self, found: Candidate) -> DriverCopy:
        if found not in self._copies:
            self._copies[found] = describe_copy(found, self.subject.tree)
        return self._copies[found]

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
                return self.describe(Candidate(link.file, location, link.how))
        found = self.subject.loader.find(name, user)
        return self.describe(found) if found else None

    def _needs_of_files(self) -> Iterator[Need]:
        wanted = self._required_capabilities()
        for process in self.processes:
            # A prefix may hold stubs and compat libraries that nothing loads.
            for user in () if is_driver_copy(process.root) else process.loaded:
                cuda = self.subject.cuda[user.file]
                reasons = dict.fromkeys(cuda.driver_needed, "links it")
                if not is_driver_copy(user.file):
                    opened = {*map(stem, cuda.driver_opened), *["libcuda"] * cuda.uses_cuda}
                    for library in map(driver_libraries().__getitem__, sorted(opened)):
                        # Profilers name obscure ones, such as Vulkan SC's, that no capability has.
                        if library.capabilities and "<" not in library.soname:
                            reasons.setdefault(library.soname, "opens it at run time")
                for name, reason in reasons.items():
                    library = driver_libraries()[stem(name)]
                    is_linked = name in cuda.driver_needed
                    yield Need(
                        library,
                        name,
                        f"{user.file.name} {reason}",
                        is_linked or bool(wanted.intersection(library.capabilities[:1])),
                        self._opened(name, user, process),
                        user,
                    )

    def _needs_of_profile(self) -> Iterator[Need]:
        if self.subject.given or self._profile != Profile(waivers=self._profile.waivers):
            reasons = dict.fromkeys(self._required_capabilities(), "the profile asks for it")
        else:
            reasons = {"compute": "CUDA programs need it", "utility": "nvidia-smi and NVML need it"}
        for capability, why in sorted(reasons.items()):
            yield self._plain_need(capability, why, True)
        if self._profile.nvml in ("auto", "lazy") and not self.subject.given:
            yield self._plain_need("utility", "a build with this profile may open it", False)
        if not self.subject.given and "video" in self.claimed_capabilities and reasons:
            yield self._plain_need("video", "video decoding needs it", False)

    def _plain_need(self, capability: str, why: str, is_required: bool) -> Need:
        library = driver_libraries()[CAPABILITY_STEMS[capability]]
        name = library.soname
        return Need(library, name, why, is_required, self.find(name), self._plain.loaded[0])

    def _required_capabilities(self) -> set[str]:
        profile = self._profile
        wanted = {*profile.features, *["utility"] * (profile.nvml == "link")}
        names_cuda = profile.cuda_version or profile.driver or profile.gpus or wanted
        if names_cuda and profile.cuda != "none" and not profile.driverless:
            wanted.add("compute")
        return wanted
