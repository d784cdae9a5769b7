"""Facts to findings: the one place where evidence becomes sentences."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from buildcfg.findings import SKIPPED_INPUT, Finding, NotChecked, Owner, Verdict, Waived
from buildcfg.report import phrases
from buildcfg.rules import ALL_FILES, MACHINE, PROFILE, Context, Fact, rule

if TYPE_CHECKING:
    from buildcfg.check.judge import Judgement

_FIELD = re.compile(r"\{(\w+)(?::(\w+))?\}")
_OPTIONAL_PART = re.compile(r"\[([^\[\]]*\{[^\[\]]*)\]")


def fill(template: str, evidence: Mapping[str, Any]) -> str:
    """See `rules.Kind` for what a template may hold."""

    def keep_if_known(part: re.Match[str]) -> str:
        return part[1] if all(evidence.get(name) for name, _ in _FIELD.findall(part[1])) else ""

    def phrase(field: re.Match[str]) -> str:
        return str(getattr(phrases, field[2] or "few")(evidence[field[1]]))

    return _FIELD.sub(phrase, _OPTIONAL_PART.sub(keep_if_known, template))


def plain(value: Any) -> Any:
    """Evidence as JSON has it."""
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return value if value is None or isinstance(value, int | str) else str(value)


def as_finding(fact: Fact, for_user: bool = False) -> Finding:
    assert fact.outcome in ("error", "warning", "note")
    if for_user:
        fix = fact.kind.user_fix or rule(fact.rule).user_fix
    else:
        fix = fact.kind.builder_fix or rule(fact.rule).builder_fix
    package = fact.file.owner if fact.file else fact.owner
    return Finding(
        rule=fact.rule,
        severity=fact.outcome,
        path=fact.path,
        message=fill(fact.kind.message, fact.evidence),
        fix=fill(fix, fact.evidence).strip(),
        kind=fact.kind.name,
        package=Owner(package.name, package.version) if package else None,
        evidence=plain(fact.evidence),
        cause=fact.cause,
    )


def as_verdict(judgement: Judgement, context: Context) -> Verdict:
    artifact, for_user = context.artifact, context.stage == "running"

    def findings(*outcomes: str) -> tuple[Finding, ...]:
        return tuple(as_finding(f, for_user) for f in judgement.facts if f.outcome in outcomes)

    open_checks = [_not_checked(f) for f in judgement.facts if f.outcome in ("undecided", "unset")]
    open_checks += [
        NotChecked(SKIPPED_INPUT, f"{s.path}: {s.reason}", True) for s in artifact.skipped
    ]
    return Verdict(
        findings=findings("error", "warning"),
        notes=findings("note"),
        not_checked=tuple(dict.fromkeys(open_checks)),
        waived=tuple(Waived(as_finding(f, for_user), w.reason) for f, w in judgement.waived),
        unused_waivers=tuple(f"{w.rule} for {w.path}" for w in judgement.unused_waivers),
        unreadable=tuple(dict.fromkeys([*artifact.unreadable, *artifact.tree.unreadable])),
        # On a machine, a library that is not found is missing, and a rule reports it.
        external=() if context.host else tuple(artifact.external),
        rules=tuple(each.id for each in judgement.rules),
        file_count=len(artifact.given),
        arguments=tuple(artifact.arguments),
    )


def _not_checked(fact: Fact) -> NotChecked:
    reason = fill(fact.kind.message, fact.evidence)
    if fact.outcome == "unset":
        return NotChecked(fact.rule, reason, keys=fact.evidence["keys"])
    is_about_a_file = fact.path not in (PROFILE, MACHINE, ALL_FILES)
    return NotChecked(fact.rule, f"{fact.path}: {reason}" if is_about_a_file else reason, True)
