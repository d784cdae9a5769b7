"""The profile that an artifact meets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from buildcfg.check.judge import judge
from buildcfg.facts.drivers import DriverRange
from buildcfg.facts.gpus import drivers_for_gpu, gpus_beside
from buildcfg.facts.toolkits import find_toolkit
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.summary import Requirements, summarise
from buildcfg.profile import Profile
from buildcfg.rules import Context
from buildcfg.target import Target

Value = TypeVar("Value")


def profile_met(artifact: Artifact) -> Profile:
    """The machines come from the artifact's needs. A promise about the build, such as its BLAS,
    is kept only if the rules find no fault with it."""
    # `verify` judges archives too, so the profile must suit them.
    required = summarise(artifact, with_archives=True)
    promises = _promises(required)
    profile = _machines(required, promises.get("cuda")).as_profile()

    def errors(candidate: Profile) -> set[tuple[str, str, str]]:
        facts = judge(Context(artifact, Target.of(candidate), candidate, "installed")).facts
        return {(f.rule, f.kind.name, f.path) for f in facts if f.outcome == "error"}

    with_all = errors(replace(profile, **promises))
    if not with_all or with_all <= (anyway := errors(profile)):
        return replace(profile, **promises)
    for field, value in promises.items():
        if errors(candidate := replace(profile, **{field: value})) <= anyway:
            profile = candidate
    return profile


def _machines(required: Requirements, cuda: object) -> Target:
    floors = {family: floor.version for family, floor in required.floors.items()}
    target = Target(
        drivers=DriverRange.parse(required.drivers.as_specifiers()) if required.drivers else None,
        arch=_only(m for m in required.machines if m in ("x86_64", "aarch64")),
        cpu=required.cpu.cpu if required.cpu and required.machines == ["x86_64"] else None,
        glibc=floors.get("GLIBC"),
        glibcxx=floors.get("GLIBCXX"),
    )
    toolkit = find_toolkit(cuda) if isinstance(cuda, tuple) else None

    def runs_on(sm: int) -> bool:
        if toolkit and str(sm) not in toolkit.targets:
            return False
        if target.drivers and not target.drivers & drivers_for_gpu(sm):
            return False
        driver = target.oldest_driver_for(sm)
        return all(need.on(sm, driver).status != "no" for need in required.needs.gpu_code)

    sms = filter(runs_on, gpus_beside(required.machines)) if required.grid else ()
    return target._replace(sms=tuple(sms))


def _promises(required: Requirements) -> dict[str, Any]:
    """By the profile's field, what the files suggest."""
    uses = required.files.values()
    uses_driver = required.drivers is not None or any(u.uses_cuda or u.driver_needed for u in uses)
    linked = {library for use in uses for library in use.driver_libraries}
    exact = (runtime.releases[0] for runtime in required.runtimes if len(runtime.releases) == 1)
    toolkit = find_toolkit(max(exact, default=()))
    vendors = {provider.kind for provider in required.blas}
    promises = {
        "cuda": toolkit and toolkit.version if uses_driver else "none",
        "nvml": "link" if "libnvidia-ml" in linked else None,
        "driverless": uses_driver and not linked,
        "blas": _only(vendors - {"generic"} or vendors),
        "blas_integers": _only(p.integers for p in required.blas if p.integers),
        "openmp": _only(provider.kind for provider in required.openmp if provider.is_certain),
    }
    return {field: value for field, value in promises.items() if value}


def _only(values: Iterable[Value]) -> Value | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
