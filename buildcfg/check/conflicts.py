"""A conflict between packages stands in place of the faults that it causes."""

from buildcfg.facts.libraries import stem
from buildcfg.rules import Fact

_EFFECTS = ("unresolved-library", "unresolved-symbol", "symbol-version")


def fold_into_conflicts(facts: list[Fact]) -> list[Fact]:
    """Each conflict names the files that it breaks, and is an error if one of them has an error."""
    conflicts = [f for f in facts if f.rule == "package-conflict" and f.evidence.get("libraries")]
    others = [fact for fact in facts if fact not in conflicts]
    folded, standing = [], others
    for conflict in conflicts:
        effects = [fact for fact in others if _explains(conflict, fact)]
        if effects:
            is_error = any(fact.outcome == "error" for fact in (conflict, *effects))
            breaks = dict.fromkeys(fact.file.name for fact in effects if fact.file)
            evidence = {**conflict.evidence, "breaks": tuple(breaks)}
            conflict = conflict._replace(
                outcome="error" if is_error else "warning", evidence=evidence
            )
            standing = [fact for fact in standing if fact not in effects]
        folded.append(conflict)
    return [*folded, *standing]


def _explains(conflict: Fact, fact: Fact) -> bool:
    if not fact.file or fact.rule not in _EFFECTS or fact.outcome not in ("error", "warning"):
        return False
    if fact.kind.name == "no-glibc":
        return False
    libraries = set(map(stem, conflict.evidence["libraries"]))
    if fact.kind.name == "dangling-link" and stem(fact.evidence["target"]) in libraries:
        return conflict.kind.name != "two-owners"
    if conflict.kind.name == "two-owners":
        if conflict.outcome == "note":
            return False
        # The other package's file brings needs of its own.
        if stem(fact.file.name) in libraries and fact.rule == "unresolved-library":
            return True
    elif conflict.kind.name != "gone":
        owner = fact.file.owner
        if not owner or f"{owner.name} {owner.version}" != conflict.evidence["required_by"]:
            return False
    if named := fact.evidence.get("libraries") or fact.evidence.get("library"):
        return not libraries.isdisjoint(map(stem, [named] if isinstance(named, str) else named))
    return fact.rule == "unresolved-symbol" and not libraries.isdisjoint(
        map(stem, fact.file.binary.needed)
    )
