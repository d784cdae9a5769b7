"""Promises of a profile that no build can keep, for which `gen` refuses it."""

from collections.abc import Iterable, Iterator

from buildcfg.check.causes import by_cause
from buildcfg.check.waivers import apply_waivers
from buildcfg.findings import Severity
from buildcfg.profile import Profile
from buildcfg.rules import PROFILE, PROFILE_RULES, Fact, Kind, rule
from buildcfg.target import Target

_PROJECT = Kind("project", "{reason}", "{advice}")
_LAYERED = "Use --blas-link layered."
_LINKED_NVML = Kind(
    "linked-nvml",
    "a build that links NVML cannot load where there is no driver",
    "Use --nvml lazy, or drop driverless.",
)
_MKL_ON_ARM = Kind("mkl-on-arm", "there is no MKL for aarch64", "Use --blas openblas.")
_STATIC_MKL_RT = Kind("static-mkl-rt", "MKL's single dynamic library cannot be static", _LAYERED)
_MKL_RT_ON_LIBOMP = Kind(
    "mkl-rt-on-libomp",
    "MKL's single dynamic library loads libiomp5 or libgomp beside LLVM's libomp",
    _LAYERED,
)
_MKL_RT_ON_LIBIOMP = Kind(
    "mkl-rt-on-libiomp",
    "on libiomp5, MKL's single dynamic library gives wrong numbers in a process that has loaded "
    "libgomp globally",
    _LAYERED,
)


def review(
    profile: Profile, objections: Iterable[tuple[str, Severity, str, str]] = ()
) -> list[Fact]:
    """What is wrong with the profile itself. A waiver turns an error into a warning.

    `objections` come from a project file, each as rule, severity, reason and fix.
    """
    found = list(_contradictions(profile))
    for rule_id in PROFILE_RULES:
        if check := rule(rule_id).check_profile:
            found += [(rule_id, fact) for fact in check(profile)]
    for rule_id, severity, reason, fix in objections:
        found.append((rule_id, _PROJECT.fact(severity, PROFILE, reason=reason, advice=fix)))
    facts, waived = apply_waivers((fact._replace(rule=id_) for id_, fact in found), profile)
    for fact, waiver in waived:
        if fact.outcome == "error":
            kind = fact.kind._replace(builder_fix="Waived: {waiver}")
            evidence = {**fact.evidence, "waiver": waiver.reason}
            facts.append(fact._replace(kind=kind, outcome="warning", evidence=evidence))
    return by_cause(facts, Target.of(profile))


def _contradictions(profile: Profile) -> Iterator[tuple[str, Fact]]:
    if profile.driverless and profile.nvml == "link" and profile.cuda != "none":
        yield "driver-link", _LINKED_NVML.error(PROFILE)
    if profile.blas == "mkl" and profile.arch == "aarch64":
        yield "blas-vendor", _MKL_ON_ARM.error(PROFILE)
    if profile.blas == "mkl" and profile.blas_link == "single":
        if "blas" in (profile.static or ()):
            yield "static-choice", _STATIC_MKL_RT.error(PROFILE)
        if profile.openmp == "llvm":
            yield "openmp-conflict", _MKL_RT_ON_LIBOMP.error(PROFILE)
        if profile.openmp == "intel":
            yield "openmp-conflict", _MKL_RT_ON_LIBIOMP.warning(PROFILE)
