"""Pure functions from records to facts. Each module here is one rule, and defines `RULE`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from buildcfg.findings import Owner
    from buildcfg.loader import File
    from buildcfg.needs.artifact import Artifact
    from buildcfg.needs.host import Host
    from buildcfg.profile import Profile
    from buildcfg.target import Target

Stage = Literal["link-inputs", "build-tree", "installed", "running"]
"""`verify` checks the first three for a builder; `doctor` and `matrix` check the last for users."""

LINK_INPUTS: frozenset[Stage] = frozenset(["link-inputs"])
INSTALLED: frozenset[Stage] = frozenset(["installed"])
BUILDING: frozenset[Stage] = frozenset(["build-tree", "installed"])
RUNNING: frozenset[Stage] = frozenset(["running"])

# What stands in place of a path where a fact is not about one file.
PROFILE, ALL_FILES, MACHINE = "(profile)", "(all files)", "(machine)"

Outcome = Literal["error", "warning", "note", "undecided", "unset"]


class Harm(IntEnum):
    """What a rule's faults do. Reports list them in this order, since each may explain the next."""

    BREAKS_INSTALLATION = 1
    NEEDS_ANOTHER_MACHINE = 2
    LACKS_A_LIBRARY = 3
    STOPS_LOADING = 4
    FAILS_IN_USE = 5
    BREAKS_A_PROMISE = 6


class Context(NamedTuple):
    """All that a rule may look at."""

    artifact: Artifact
    target: Target
    profile: Profile
    """The promises about how the files were built. The machines are in `target`."""
    stage: Stage
    host: Host | None = None
    """Set where the target is one system whose own files were read."""


class Kind(NamedTuple):
    """One case within a rule, with the templates from which the report makes its sentences.

    `{name}` stands for that piece of evidence, and `{name:phrase}` passes it through a function of
    `report.phrases`. A part in square brackets is left out where its evidence is empty.
    """

    name: str
    message: str
    """It follows the file's path, so it leaves the file's own name out."""
    builder_fix: str = ""
    user_fix: str = ""
    """Either fix is needed only where the rule's own does not fit."""
    varies: tuple[str, ...] = ()
    """The evidence that may differ between files that have one cause. No fix may depend on it."""
    blames_driver: bool = False
    """The evidence `drivers` has those that would work. All such errors are one cause."""

    def fact(self, outcome: Outcome, where: File | str, /, **evidence: object) -> Fact:
        """Evidence is plain values and named tuples of them, or lists of those."""
        frozen = {k: tuple(v) if isinstance(v, list) else v for k, v in evidence.items()}
        if isinstance(where, str):
            return Fact(self, outcome, where, None, frozen)
        return Fact(self, outcome, where.path, where, frozen)

    def error(self, where: File | str, /, **evidence: object) -> Fact:
        return self.fact("error", where, **evidence)

    def warning(self, where: File | str, /, **evidence: object) -> Fact:
        return self.fact("warning", where, **evidence)

    def note(self, where: File | str, /, **evidence: object) -> Fact:
        return self.fact("note", where, **evidence)

    def undecided(self, where: File | str, /, **evidence: object) -> Fact:
        """The files can neither confirm nor break what was asked."""
        return self.fact("undecided", where, **evidence)


class Fact(NamedTuple):
    kind: Kind
    outcome: Outcome
    path: str
    file: File | None
    evidence: Mapping[str, Any]
    owner: Owner | None = None
    """Set where the fact is about something in a package that is not a binary file."""
    rule: str = ""
    cause: int = 0
    """`check` fills in the rule and the cause."""


Facts = Iterable[Fact]

HIDDEN_CONTENT = Kind("hidden-content", "{reason}")
_UNSET = Kind("unset", "{keys:either} is not set")


def unset(*keys: str) -> Fact:
    """The rule waits for one of these profile keys."""
    return _UNSET.fact("unset", PROFILE, keys=keys)


class Symptom(NamedTuple):
    """An error line that a fault of this rule prints."""

    pattern: str
    cause: str
    example: str
    fix: str = ""
    """Set where the rule's own fix does not fit."""
    command: str = ""
    """The command that shows whether this is the cause, where the rule's usual one does not."""
    is_vague: bool = False
    """Many faults print it, so it is offered only when a log shows nothing better."""


class Rule(NamedTuple):
    id: str
    stages: frozenset[Stage]
    harm: Harm
    summary: str
    explanation: str
    builder_fix: str
    user_fix: str
    check: Callable[[Context], Facts]
    check_profile: Callable[[Profile], Facts] | None = None
    """The part that needs no files. Its errors make `gen` refuse the profile."""
    reads_target: bool = True
    """A rule that finds the same on every machine says so, and `matrix` then runs it once."""
    symptoms: tuple[Symptom, ...] = ()

    @property
    def usual_fix(self) -> str:
        return self.user_fix if self.stages == RUNNING else self.builder_fix


# Named here so that `gen` need not import every rule to find them; a test keeps the list true.
PROFILE_RULES = ("toolkit-driver", "gpu-support")


def rule_ids() -> list[str]:
    files = sorted(os.listdir(__path__[0]))
    return [f[:-3].replace("_", "-") for f in files if f.endswith(".py") and f[0] != "_"]


def rule(rule_id: str) -> Rule:
    found: Rule = import_module(f"{__name__}.{rule_id.replace('-', '_')}").RULE
    return found


def all_rules() -> list[Rule]:
    return [rule(rule_id) for rule_id in rule_ids()]
