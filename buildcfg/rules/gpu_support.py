from __future__ import annotations

from typing import TYPE_CHECKING

from buildcfg.facts.drivers import DriverRange, general_release
from buildcfg.facts.gpus import drivers_for_gpu, gpu_label, gpus, ptx_runs_on, sass_runs_on
from buildcfg.facts.toolkits import Toolkit, toolkits
from buildcfg.profile import GpuTarget, Profile
from buildcfg.rules import (
    BUILDING,
    MACHINE,
    PROFILE,
    RUNNING,
    Context,
    Fact,
    Facts,
    Harm,
    Kind,
    Rule,
    Symptom,
)
from buildcfg.target import Target

if TYPE_CHECKING:
    from buildcfg.loader import File

NO_TOOLKIT = Kind(
    "no-toolkit",
    "the profile lists GPUs, but cuda.version is none",
    "Name a CUDA version, or drop the GPUs with --gpus none.",
)
UNKNOWN = Kind(
    "unknown",
    "{gpu} is unknown: it is newer than buildcfg's tables",
    "Upgrade buildcfg, or check its toolkit and driver by hand.",
)
NOT_A_TARGET = Kind(
    "not-a-target",
    "CUDA {cuda} cannot build for {gpu}",
    "[Use CUDA {nearest}, the nearest toolkit that can, or drop that GPU.]"
    "[No toolkit has that target; use {plain_target}.]",
)
NO_DRIVER = Kind(
    "no-driver",
    "no driver in {driver} can drive {gpu}",
    "Drop that GPU, or allow a driver in >={first}[,<{before}].",
    "That GPU needs a driver from {first} on[, and before {before}].",
)
OTHER_GPU = Kind("other-gpu", "has {gpu}, but the profile is for {gpus:gpus}")
NEWER_GPU = Kind("newer-gpu", OTHER_GPU.message + "; only a build with PTX can run")


def check_profile(profile: Profile) -> Facts:
    if profile.gpus and profile.cuda == "none":
        yield NO_TOOLKIT.error(PROFILE)
        return
    drivers = Target.of(profile).drivers
    for gpu in profile.gpus:
        if gpu.sm not in gpus():
            yield UNKNOWN.warning(PROFILE, gpu=gpu_label(gpu.sm))
            continue
        if profile.toolkit and gpu.name not in profile.toolkit.targets:
            yield _not_a_target(gpu, profile.toolkit)
        if drivers and not drivers & drivers_for_gpu(gpu.sm):
            yield _no_driver(PROFILE, gpu.sm, drivers)


def check(context: Context) -> Facts:
    profile, drivers = context.profile, context.target.drivers
    if context.stage == "running" and not context.host and drivers:
        users = [file for file, cuda in context.artifact.cuda.items() if cuda.uses_cuda]
        for sm in (sm for sm in context.target.sms if sm in gpus()):
            if not drivers & drivers_for_gpu(sm):
                yield from (_no_driver(file, sm, drivers) for file in users)
    # Given files, gpu-coverage reads what they really hold.
    if not context.host or not profile.gpus or context.artifact.given:
        return
    release = profile.cuda_version or ()
    for sm in context.host.machine.sms:
        if not any(sass_runs_on(gpu.sm, gpu.suffix, sm, release) for gpu in profile.gpus):
            may_compile = any(ptx_runs_on(gpu.sm, gpu.suffix, sm) for gpu in profile.gpus)
            report = NEWER_GPU.warning if may_compile else OTHER_GPU.error
            yield report(MACHINE, gpu=gpu_label(sm), gpus=profile.sms)


def _no_driver(where: File | str, sm: int, drivers: DriverRange) -> Fact:
    supporting = drivers_for_gpu(sm)
    first, stop = supporting.intervals[0]
    span = {"first": general_release(first), "before": None if supporting.open_from else stop}
    return NO_DRIVER.error(where, driver=drivers, gpu=gpu_label(sm), **span)


def _not_a_target(gpu: GpuTarget, toolkit: Toolkit) -> Fact:
    evidence = {"cuda": str(toolkit), "gpu": f"sm_{gpu.name}" if gpu.suffix else gpu_label(gpu.sm)}
    able = [other for other in toolkits() if gpu.name in other.targets]
    if not able:
        return NOT_A_TARGET.error(PROFILE, plain_target=gpu.sm, **evidence)
    nearest = able[0] if able[0].version > toolkit.version else able[-1]
    return NOT_A_TARGET.error(PROFILE, nearest=str(nearest), **evidence)


RULE = Rule(
    id="gpu-support",
    stages=BUILDING | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="A GPU that the toolkit cannot target or no driver in range can drive",
    explanation="Each toolkit builds for a fixed set of GPUs, and each driver branch drives a "
    "fixed set. Both gain new generations and drop old ones: CUDA 13 no longer builds for Volta, "
    "and 580 is the last branch to drive it.",
    builder_fix="Drop the GPU, or choose a toolkit and a driver range that support it.",
    user_fix="Use a node with one of those GPUs, or a build for this one.",
    check=check,
    check_profile=check_profile,
    symptoms=(
        Symptom(
            r"Unsupported gpu architecture '?(?:compute|sm)_(?P<sm>\d+)",
            "This nvcc cannot build for that GPU.",
            "nvcc fatal   : Unsupported gpu architecture 'compute_30'",
        ),
    ),
)
