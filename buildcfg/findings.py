"""What a check tells its user."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "note"]

SKIPPED_INPUT = "input"
"""Stands in place of a rule for something that looks like code, but was not judged."""


class Owner(NamedTuple):
    """The wheel, conda package or installed distribution that a file belongs to."""

    name: str
    version: str


@dataclass(frozen=True)
class Finding:
    """An error fails on some machine or breaks a promise of the profile, a warning is a hazard
    that someone can act on, and a note is true but harmless here."""

    rule: str
    severity: Severity
    path: str
    message: str
    fix: str
    kind: str = ""
    package: Owner | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict, hash=False)
    cause: int = 0
    """Findings with the same number have one cause, and one fix clears them all."""


@dataclass(frozen=True)
class NotChecked:
    """A rule that gave no verdict. `promised` says that the profile asked for one."""

    rule: str
    reason: str
    promised: bool = False
    keys: tuple[str, ...] = ()
    """The profile keys that would turn the rule on."""


@dataclass(frozen=True)
class Waived:
    finding: Finding
    reason: str


@dataclass(frozen=True)
class Unreadable:
    path: str
    reason: str


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    """The errors and warnings, worst first."""
    notes: tuple[Finding, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    waived: tuple[Waived, ...] = ()
    unused_waivers: tuple[str, ...] = ()
    unreadable: tuple[Unreadable, ...] = ()
    external: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    file_count: int = 0
    arguments: tuple[str, ...] = ()
    """The paths that the user named."""

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    def exit_status(self, strict: bool = False) -> int:
        if self.unreadable:
            return 2
        has_doubts = self.findings or any(entry.promised for entry in self.not_checked)
        return 1 if self.errors or (strict and has_doubts) else 0

    @property
    def passed(self) -> bool:
        return self.exit_status() == 0


@dataclass(frozen=True)
class Cell:
    """Whether one environment, image or package runs on one machine."""

    path: str
    machine: str
    verdict: Verdict
    blocked_by: tuple[str, ...]
    """The packages whose files have errors."""
    runs: bool | None
    """None where the files cannot settle it."""


class Refusal(Exception):
    """`gen` was given a well-formed profile that cannot work. Each fix names one that can."""

    def __init__(self, findings: tuple[Finding, ...]) -> None:
        super().__init__("\n".join(f"{f.rule}: {f.message} {f.fix}" for f in findings))
        self.findings = findings
