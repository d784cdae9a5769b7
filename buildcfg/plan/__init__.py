"""A profile to decisions, and those to one project's settings."""

from buildcfg.plan import cpu, cuda
from buildcfg.plan.model import Decision, Plan, Setting
from buildcfg.plan.project import Situation, load_project, standard_project
from buildcfg.profile import Profile

__all__ = ["Decision", "Plan", "Setting", "make_plan"]


def make_plan(profile: Profile) -> Plan:
    """Raises ProfileError for a bad project."""
    project = load_project(profile.project)
    decisions = (*cuda.decisions(profile), *cpu.decisions(profile))
    situation = Situation.of(decisions, cuda.gpu_code(profile))

    standard = standard_project().settings(situation)
    omitted = project.names("omit", situation)
    kept = {name: setting for name, setting in standard.items() if name not in omitted}
    return Plan(
        profile=profile,
        project=project.label,
        cmake_names=project.file.cmake_names,
        decisions=decisions,
        settings=tuple((kept | project.settings(situation)).values()),
        omitted=tuple(setting for name, setting in standard.items() if name in omitted),
        quirks=project.names("quirk", situation),
        objections=tuple(project.objections(situation)),
    )
