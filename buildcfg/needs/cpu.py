"""Which CPUs a set of files runs on. Some files are builds of one thing for different CPUs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from buildcfg.elf.cpu_code import CpuNeed, Evidence, Use
from buildcfg.facts.cpu_names import cpu_family, is_named_for_a_cpu
from buildcfg.facts.cpus import (
    LEVELS,
    NEAR_BASELINE,
    Cpu,
    find_cpu,
    level_features,
    level_with,
    newest_first,
)
from buildcfg.loader import File, Link

# For code that no level covers, the oldest CPUs with each further group of features.
_BEYOND_THE_LEVELS = ("zen", "excavator", "cascadelake", "icelake", "zen4")


class Shortfall(NamedTuple):
    """What one file uses and one CPU lacks."""

    file: File
    needs: tuple[CpuNeed, ...]
    unsure: tuple[Use, ...]
    is_passed_over: bool
    """That CPU gets another build of the file."""

    @property
    def features(self) -> list[str]:
        """Those that it surely needs, or else those that it may. The newest come first."""
        return newest_first(each.feature for each in self.needs or self.unsure)

    @property
    def title(self) -> str:
        """The level with those features, or the first of them if no level has it."""
        level = level_with(self.features)
        return level if self.features[0] in level_features(level) else self.features[0]

    @property
    def shown_by(self) -> Evidence | None:
        return next((n.evidence for n in self.needs if n.feature == self.features[0]), None)

    @property
    def example(self) -> Use | None:
        uses = [need.example for need in self.needs] or self.unsure
        return next((use for use in uses if use and use.feature == self.features[0]), None)


class CpuFloor(NamedTuple):
    cpu: Cpu | None
    """The oldest that runs the files. None if no CPU has all that they need."""
    set_by: Shortfall | None
    unsure: list[Shortfall]
    """The files that may need a newer one."""


class CpuNeeds(NamedTuple):
    files: list[File]
    """Those whose x86-64 code was read."""
    links: list[tuple[File, Link]]

    def of_files(self, files: Collection[File]) -> "CpuNeeds":
        return self._replace(files=[file for file in self.files if file in files])

    def shortfalls(
        self, cpu: Cpu, taken_for_granted: Iterable[str] = NEAR_BASELINE
    ) -> list[Shortfall]:
        has = cpu.features.union(taken_for_granted)
        lacking = {}
        for file in self.files:
            assert file.binary.cpu
            needs = tuple(need for need in file.binary.cpu.needs if need.feature not in has)
            unsure = tuple(use for use in file.binary.cpu.unsure if use.feature not in has)
            if needs or unsure:
                lacking[file] = needs, unsure
        passed_over = self._passed_over(lacking, cpu) if lacking else set()
        return [Shortfall(file, *lacking[file], file in passed_over) for file in lacking]

    def obstacles(self, cpu: Cpu) -> list[Shortfall]:
        """The shortfalls of the files that the CPU gets, the sure ones first."""
        found = (each for each in self.shortfalls(cpu) if not each.is_passed_over)
        return sorted(found, key=lambda each: not each.needs)

    def floor(self) -> CpuFloor | None:
        """None where there is no x86-64 code."""
        set_by = None
        for cpu in map(find_cpu, chain(LEVELS, _BEYOND_THE_LEVELS)) if self.files else ():
            found = self.obstacles(cpu)
            if not (found and found[0].needs):
                return CpuFloor(cpu, set_by, found)
            if cpu.name in LEVELS:
                set_by = found[0]
        return CpuFloor(None, set_by, []) if self.files else None

    def _passed_over(self, lacking: Collection[File], cpu: Cpu) -> set[File]:
        """The files that such a CPU never loads, and those that only they link."""
        users: dict[File, set[File]] = defaultdict(set)
        for user, link in self.links:
            if link.file and link.file is not user:
                users[link.file].add(user)
        by_loader = {file for file in self.files if _is_in_a_newer_folder(file, cpu)}
        passed_over = by_loader | set(self._with_a_stand_in(lacking, users))
        # A link leaves no choice: a file is loaded if any of its users is.
        while linked := {f for f in passed_over - by_loader if not users[f] <= passed_over}:
            passed_over -= linked
        while more := {
            f for f in users.keys() - passed_over if users[f] and users[f] <= passed_over
        }:
            passed_over |= more
        return passed_over

    def _with_a_stand_in(
        self, lacking: Collection[File], users: dict[File, set[File]]
    ) -> Iterator[File]:
        """The files named for a CPU that cannot run, where another build of each can."""
        failing = set(lacking)
        while more := {user for file in failing for user in users[file]} - failing:
            failing |= more
        served = {cpu_family(file.location) for file in self.files if file not in failing}
        for file in failing:
            if is_named_for_a_cpu(_own_name(file)) and cpu_family(file.location) in served:
                yield file


def _own_name(file: File) -> str:
    """Without the folders that the user named, such as `build-avx2`."""
    return file.path.removeprefix(file.argument or file.path) or file.name


def _is_in_a_newer_folder(file: File, cpu: Cpu) -> bool:
    """Whether the loader leaves out the file's glibc-hwcaps folder on such a CPU."""
    folder = re.search(r"/glibc-hwcaps/(x86-64-v[234])/", file.location)
    return folder is not None and not find_cpu(folder[1]).features <= cpu.features
