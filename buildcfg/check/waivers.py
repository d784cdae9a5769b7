"""The facts that a profile waives."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from buildcfg.profile import Profile, Waiver
from buildcfg.rules import Fact


def apply_waivers(
    facts: Iterable[Fact], profile: Profile
) -> tuple[list[Fact], list[tuple[Fact, Waiver]]]:
    """The facts that stand, and those that are waived."""
    standing, waived = [], []
    for fact in facts:
        if waiver := next((each for each in profile.waivers if _waives(each, fact)), None):
            waived.append((fact, waiver))
        else:
            standing.append(fact)
    return standing, waived


def _waives(waiver: Waiver, fact: Fact) -> bool:
    """A waiver's glob may match the whole path or any tail of it that starts at a folder."""
    if waiver.rule != fact.rule or fact.outcome not in ("error", "warning"):
        return False
    return any(fnmatchcase(f"/{fact.path}", glob) for glob in (waiver.path, f"*/{waiver.path}"))
