"""The symptoms that a log shows, as one explanation for each cause."""

from collections.abc import Iterable
from typing import NamedTuple

from buildcfg.logs.names import facts_of
from buildcfg.logs.symptoms import Sighting
from buildcfg.logs.undefined import Cause, cause_of, is_from_linker
from buildcfg.rules import rule

_MOST_NAMES = 5


class Explanation(NamedTuple):
    rule: str
    line: str
    line_number: int
    cause: str
    facts: tuple[str, ...]
    """What the tables say of the symbols, libraries and versions that the lines name."""
    command: str
    """The one that shows whether this is the cause."""
    cure: str


def explanations(sightings: Iterable[Sighting]) -> list[Explanation]:
    by_cause: dict[Cause, list[Sighting]] = {}
    for seen in sightings:
        by_cause.setdefault(_cause(seen), []).append(seen)
    return [_explanation(cause, seen) for cause, seen in by_cause.items()]


def _cause(seen: Sighting) -> Cause:
    symptom = seen.symptom
    symbol = dict(seen.names).get("symbol")
    if symbol and (named := cause_of(symbol, seen.context)):
        return named
    return Cause(symptom.cause, symptom.fix or seen.rule.usual_fix, seen.rule.id)


def _explanation(cause: Cause, sightings: list[Sighting]) -> Explanation:
    first = sightings[0]
    facts = (fact for seen in sightings[:_MOST_NAMES] for fact in facts_of(seen.names))
    return Explanation(
        cause.rule,
        first.line,
        first.line_number,
        cause.text,
        tuple(dict.fromkeys(facts)),
        first.symptom.command or _usual_command(cause.rule, first),
        cause.fix,
    )


def _usual_command(rule_id: str, seen: Sighting) -> str:
    if rule_id.startswith("host-"):
        return "buildcfg doctor"
    if rule_id == "linker-input":
        return 'buildcfg verify --link-inputs --linker "$(command -v ld)" FILE'
    if is_from_linker(seen.context):
        return "nm -DC --defined-only LIBRARY | grep NAME"
    if "running" in rule(rule_id).stages:
        return "buildcfg doctor PATH"
    return "buildcfg verify --profile NAME PATH"
