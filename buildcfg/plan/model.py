"""What `gen` decided, and what a project calls it."""

from dataclasses import dataclass
from typing import NamedTuple

from buildcfg.findings import Finding, Severity
from buildcfg.profile import Profile


class Decision(NamedTuple):
    name: str
    value: str
    reason: str


class Setting(NamedTuple):
    """One of a project's variables."""

    name: str
    value: str
    reason: str
    formats: tuple[str, ...]
    found: bool = False
    """The value is the name of something that is found when CMake runs."""
    needs_cmake: str = ""


class Objection(NamedTuple):
    """A promise that a project cannot keep, in the words of its project file."""

    rule: str
    severity: Severity
    reason: str
    fix: str


@dataclass(frozen=True)
class Plan:
    profile: Profile
    project: str
    cmake_names: tuple[str, ...]
    """What the project passes to `project()`; none if any project will do."""
    decisions: tuple[Decision, ...]
    settings: tuple[Setting, ...]
    omitted: tuple[Setting, ...]
    """Standard variables that this project must not see, but any other should."""
    quirks: tuple[str, ...]
    objections: tuple[Objection, ...]
    warnings: tuple[Finding, ...] = ()

    @property
    def choices(self) -> dict[str, str]:
        return {decision.name: decision.value for decision in self.decisions}
