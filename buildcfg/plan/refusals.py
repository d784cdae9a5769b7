"""Promises of a profile that no build can keep together."""

from collections.abc import Iterator
from dataclasses import replace

from buildcfg.findings import Finding, Refusal, Severity
from buildcfg.plan.model import Plan
from buildcfg.profile import Profile
from buildcfg.rules import apply_waivers, profile_findings
from buildcfg.rules._rule import PROFILE


def reviewed(plan: Plan) -> Plan:
    """The plan with its warnings. Raises Refusal if the profile cannot work."""
    profile = plan.profile
    findings = [*profile_findings(profile), *contradictions(profile)]
    findings += [finding(o.rule, o.reason, o.fix, o.severity) for o in plan.objections]
    standing, waived = apply_waivers(findings, profile)
    if errors := tuple(finding for finding in standing if finding.severity == "error"):
        raise Refusal(errors)
    overridden = [
        replace(entry.finding, severity="warning", fix=f"Waived: {entry.reason}")
        for entry in waived
        if entry.finding.severity == "error"
    ]
    return replace(plan, warnings=(*standing, *overridden))


def finding(rule: str, message: str, fix: str, severity: Severity = "error") -> Finding:
    return Finding(rule, severity, PROFILE, message, fix)


def contradictions(profile: Profile) -> Iterator[Finding]:
    if profile.driverless and profile.nvml == "link" and profile.cuda != "none":
        yield finding(
            "driver-link",
            "a build that links NVML cannot load where there is no driver",
            "Use --nvml lazy, or drop driverless.",
        )
    if profile.blas == "mkl":
        yield from _mkl(profile)


def _mkl(profile: Profile) -> Iterator[Finding]:
    if profile.arch == "aarch64":
        yield finding("blas-vendor", "there is no MKL for aarch64", "Use --blas openblas.")
    if profile.blas_link != "single":
        return
    layered = "Use --blas-link layered."
    if "blas" in (profile.static or ()):
        yield finding("static-choice", "MKL's single dynamic library cannot be static", layered)
    if profile.openmp == "llvm":
        yield finding(
            "openmp-conflict",
            "MKL's single dynamic library loads libiomp5 or libgomp beside LLVM's libomp",
            layered,
        )
    if profile.openmp == "intel":
        yield finding(
            "openmp-conflict",
            "on libiomp5, MKL's single dynamic library gives wrong numbers in a process "
            "that has loaded libgomp globally",
            layered,
            "warning",
        )
