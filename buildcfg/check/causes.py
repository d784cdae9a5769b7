"""Which facts have one cause, and the order of the causes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, get_args

from buildcfg.facts.drivers import Driver, DriverRange, general_release
from buildcfg.facts.toolkits import newest_toolkit_for
from buildcfg.rules import Fact, Harm, Outcome, rule
from buildcfg.target import Target

if TYPE_CHECKING:
    from buildcfg.needs.host import Compat, Host


class DriverRemedy(NamedTuple):
    """What clears at once every fact that blames the driver."""

    drivers: str | None
    """The specifiers of the drivers that suit them all, if any do."""
    oldest: Driver | None
    rebuilds: tuple[str, ...]
    """What the build must do instead, to keep its drivers: toolkit, sass, compression or lazy."""
    toolkit: str | None
    compat: Compat | None


def by_cause(facts: Iterable[Fact], target: Target, host: Host | None = None) -> list[Fact]:
    """The facts worst first, each with the number of its cause."""
    causes: dict[object, list[Fact]] = defaultdict(list)
    for fact in facts:
        causes[_cause(fact)].append(fact)
    groups = [
        _with_driver_remedy(group, target, host) if group[0].kind.blames_driver else group
        for group in causes.values()
    ]
    groups.sort(key=lambda group: _rank(group[0]))
    return [fact._replace(cause=number) for number, group in enumerate(groups, 1) for fact in group]


def _cause(fact: Fact) -> object:
    if fact.kind.blames_driver:
        return fact.outcome
    shared = (item for item in fact.evidence.items() if item[0] not in fact.kind.varies)
    return fact.outcome, fact.rule, fact.kind.name, *shared


def _rank(fact: Fact) -> tuple[int, Harm, str]:
    harm = Harm.NEEDS_ANOTHER_MACHINE if fact.kind.blames_driver else rule(fact.rule).harm
    return get_args(Outcome).index(fact.outcome), harm, fact.rule


def _with_driver_remedy(facts: list[Fact], target: Target, host: Host | None) -> list[Fact]:
    working = DriverRange.between(Driver(0))
    for fact in facts:
        working &= fact.evidence["drivers"]
    # Keep what the profile says of newer drivers, such as an upper bound, where that leaves any.
    working = (target.drivers and target.drivers & working) or working
    toolkit = newest_toolkit_for(target.drivers.oldest) if target.drivers else None
    remedy = DriverRemedy(
        working.as_specifiers() if working else None,
        general_release(working.oldest) if working else None,
        tuple(dict.fromkeys(fact.evidence["rebuild"] for fact in facts)),
        str(toolkit) if toolkit else None,
        host.compat_within(working) if host else None,
    )
    facts = sorted(facts, key=lambda fact: rule(fact.rule).harm)
    facts.sort(key=lambda fact: general_release(fact.evidence["drivers"].oldest), reverse=True)
    return [fact._replace(evidence={**fact.evidence, "remedy": remedy}) for fact in facts]
