"""The plan for a profile, once the rules have accepted it."""

from dataclasses import replace

from buildcfg.check.refusals import review
from buildcfg.findings import Refusal
from buildcfg.plan import Plan, make_plan
from buildcfg.profile import Profile


def accepted_plan(profile: Profile) -> Plan:
    """Raises Refusal if the profile cannot work, and ProfileError for a bad project."""
    plan = make_plan(profile)
    if not (facts := review(profile, plan.objections)):
        return plan
    from buildcfg.report.wording import as_finding

    findings = tuple(map(as_finding, facts))
    if errors := tuple(finding for finding in findings if finding.severity == "error"):
        raise Refusal(errors)
    return replace(plan, warnings=findings)


def warning_lines(plan: Plan) -> list[str]:
    return [f"[{finding.rule}] {finding.message}. {finding.fix}" for finding in plan.warnings]
