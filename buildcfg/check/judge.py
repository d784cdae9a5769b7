"""Running the rules of one stage."""

from collections.abc import Sequence
from typing import NamedTuple

from buildcfg.check.causes import by_cause
from buildcfg.check.conflicts import fold_into_conflicts
from buildcfg.check.reach import apply_reach
from buildcfg.check.waivers import apply_waivers
from buildcfg.profile import Waiver
from buildcfg.rules import Context, Fact, Rule, all_rules


class Judgement(NamedTuple):
    rules: Sequence[Rule]
    facts: list[Fact]
    """Worst first, with those of one cause together."""
    waived: list[tuple[Fact, Waiver]]
    unused_waivers: list[Waiver]


def judge(context: Context, known: dict[str, list[Fact]] | None = None) -> Judgement:
    """`known` carries, from one target to the next, the facts that are the same for all."""
    known = {} if known is None else known
    rules = [rule for rule in all_rules() if context.stage in rule.stages]
    if not (context.artifact.given or context.host):
        rules = []
    for rule in rules:
        if rule.reads_target or rule.id not in known:
            known[rule.id] = _facts(rule, context)
    facts = [fact for rule in rules for fact in known[rule.id]]
    facts = fold_into_conflicts(apply_reach(facts, context))
    standing, waived = apply_waivers(facts, context.profile)
    ran, used = {rule.id for rule in rules}, {waiver for _, waiver in waived}
    unused = [w for w in context.profile.waivers if w.rule in ran and w not in used]
    return Judgement(
        rules,
        by_cause(standing, context.target, context.host),
        [(by_cause([fact], context.target, context.host)[0], waiver) for fact, waiver in waived],
        # A waiver is written for the build, and no machine need use it.
        unused if context.stage != "running" else [],
    )


def _facts(rule: Rule, context: Context) -> list[Fact]:
    facts = list(rule.check(context))
    if context.stage == "running":
        # A user has no profile to complete, and host-driver says what is unknown of a machine.
        facts = [fact for fact in facts if fact.outcome != "unset"]
    elif rule.check_profile:
        facts[:0] = rule.check_profile(context.profile)
    # A file that many processes load is met many times.
    distinct = {(f.kind.name, f.outcome, f.path, *f.evidence.items()): f for f in facts}
    return [fact._replace(rule=rule.id) for fact in distinct.values()]
