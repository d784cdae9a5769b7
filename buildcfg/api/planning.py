"""The plan for a profile, once the rules have accepted it."""

from buildcfg.plan import Plan, make_plan
from buildcfg.plan.refusals import reviewed
from buildcfg.profile import Profile


def accepted_plan(profile: Profile) -> Plan:
    """Raises Refusal if the profile cannot work, and ProfileError for a bad project."""
    return reviewed(make_plan(profile))
