"""A fault counts for as much as the file that has it: optional files, and families."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

from buildcfg.facts.libraries import driver_library, is_nvidias_own
from buildcfg.rules import Context, Fact, Harm, Outcome, rule

if TYPE_CHECKING:
    from buildcfg.loader import File, Process

_UNRESOLVED = ("unresolved-library", "unresolved-symbol")
_FOR_THE_GPU = ("gpu-coverage", "toolkit-driver", "driver-symbol")


def apply_reach(facts: list[Fact], context: Context) -> list[Fact]:
    """Turns into notes the faults that stop no program and no import."""
    faults = [fact for fact in facts if _is_fault_of_a_file(fact)]
    if not faults:
        return facts
    weigh = _Weigher(faults, context).outcome
    return [
        f._replace(outcome=weigh(f, f.file)) if f.file and _is_fault_of_a_file(f) else f
        for f in facts
    ]


def _is_fault_of_a_file(fact: Fact) -> bool:
    """What is wrong with the packaging, or breaks a promise, is wrong in any file."""
    if not fact.file or fact.outcome not in ("error", "warning", "undecided"):
        return False
    found = rule(fact.rule)
    is_about_running = "running" in found.stages or fact.rule == "toolkit-mismatch"
    return is_about_running and Harm.BREAKS_INSTALLATION < found.harm < Harm.BREAKS_A_PROMISE


class _Weigher:
    def __init__(self, faults: list[Fact], context: Context) -> None:
        self._artifact, self._reach = context.artifact, context.artifact.reach
        self._is_building = context.stage != "running"
        self._has_gpus = bool(context.target.sms or context.target.drivers)
        # A machine may merely have a GPU, but one that is named is there to be used.
        self._asks_for_gpus = not context.host or context.host.is_asked_for_cuda
        self._faults = Counter(fact.file for fact in faults)
        self._errors = [fact for fact in faults if fact.outcome == "error"]
        self._failing = {fact.file for fact in self._errors}
        self._unloadable = {fact.file for fact in self._errors if not _is_for_the_gpu(fact)}
        if context.host:
            # The rules of the host report a driver that is absent, and not the files that link it.
            links = self._artifact.links
            self._failing |= {u for u, link in links if not link.file and driver_library(link.name)}
        self._lacking = {fact.file for fact in self._errors if fact.rule == "unresolved-library"}
        self._picked: dict[File, File] = {}

    def outcome(self, fact: Fact, file: File) -> Outcome:
        # A builder answers for every file of the package that does load.
        is_shipped = self._is_building and bool(file.package)
        if is_shipped and not (_is_an_absence(fact) or self._reach.may_be_an_alternative(file)):
            return fact.outcome
        kind = self._reach.of(file)
        if fact.kind.name == "plugin" and self._reach.is_for_compiled_code(file):
            return "note"
        if kind == "required":
            return "note" if self._shows_only_in_plugins(fact, file) else fact.outcome
        if kind == "optional":
            if is_shipped:
                return "note" if _is_an_absence(fact) else fact.outcome
            return self._of_a_feature(fact, file)
        families = self._reach.families_of(file)
        picked = [each for each in families if file in self._reach.loaded_by(self._pick(each))]
        if not picked:
            return "note"
        if (
            is_shipped
            or fact.outcome != "error"
            or not all(any(map(self._works, f)) for f in picked)
        ):
            return fact.outcome
        return self._of_a_feature(fact, file)

    def _shows_only_in_plugins(self, fact: Fact, file: File) -> bool:
        """A library may lean on what loads it, and a plugin is judged without its program."""
        if fact.rule not in _UNRESOLVED or self._reach.is_entry(file):
            return False
        shows = [
            self._shows(fact, process)
            for process in self._artifact.processes
            if file in process.files and self._reach.of(process.root) != "optional"
        ]
        return bool(shows) and not any(shows)

    def _shows(self, fact: Fact, process: Process) -> bool:
        if fact.kind.name == "load-order":
            return True
        if fact.rule == "unresolved-symbol":
            missing = self._artifact.symbols.missing(process)
            names = {name for each in missing if each.user.file is fact.file for name in each.names}
            return "symbols" not in fact.evidence or not names.isdisjoint(fact.evidence["symbols"])
        links = next(each.links for each in process.loaded if each.file is fact.file)
        found = {
            link.name for link in links if link.file and link.found_by.kind != "shipped-elsewhere"
        }
        is_a_search = fact.kind.name in ("missing", "off-the-path", "loaded-by-python")
        return not (is_a_search and fact.evidence["library"] in found)

    def _of_a_feature(self, fact: Fact, file: File) -> Outcome:
        """The package does without the file, which matters if it was meant to work here."""
        if fact.outcome != "error":
            return "note"
        if not _is_for_the_gpu(fact):
            is_mismatch = fact.rule == "unresolved-symbol" and self._reach.is_imported(file)
            return "warning" if is_mismatch or fact.kind.name == "other-release" else "note"
        back_ends = self._reach.gpu_back_ends(file) if self._has_gpus else []
        loadable = [b for b in back_ends if self._unloadable.isdisjoint(self._reach.loaded_by(b))]
        if self._asks_for_gpus and any(map(self._reach.is_only_way_to_the_gpu, loadable)):
            return "error"
        return "warning" if loadable and not self._has_gpu_error else "note"

    @cached_property
    def _has_gpu_error(self) -> bool:
        errors = filter(_is_for_the_gpu, self._errors)
        return any(each.file and self._reach.of(each.file) == "required" for each in errors)

    def _works(self, member: File) -> bool:
        return self._failing.isdisjoint(self._reach.loaded_by(member))

    def _pick(self, family: list[File]) -> File:
        """The member that comes nearest to working. On a GPU, the one for the CPU will not do."""

        def distance(member: File) -> tuple[bool, bool, bool, int]:
            files = self._reach.loaded_by(member)
            uses_cuda = any(self._artifact.cuda[file].uses_cuda for file in files)
            faults = sum(self._faults[file] for file in files)
            lacks = not self._lacking.isdisjoint(files)
            return self._has_gpus and not uses_cuda, not self._works(member), lacks, faults

        if family[0] not in self._picked:
            self._picked[family[0]] = min(family, key=distance)
        return self._picked[family[0]]


def _is_an_absence(fact: Fact) -> bool:
    """A plugin is meant to stay unloaded where its library, its program or the driver is absent."""
    if fact.rule == "unresolved-symbol":
        return fact.outcome != "error"
    return fact.rule in ("unresolved-library", "driver-link")


def _is_for_the_gpu(fact: Fact) -> bool:
    if fact.rule == "unresolved-library":
        return all(
            map(is_nvidias_own, fact.evidence.get("libraries") or [fact.evidence["library"]])
        )
    return fact.rule in _FOR_THE_GPU
