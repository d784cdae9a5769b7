"""KEY=VALUE lines that give a container the driver's parts, and refuse a driver out of range."""

import re
from collections.abc import Iterator

from buildcfg.facts.drivers import JETPACK_6, DriverRange, branch_of
from buildcfg.facts.gpus import drivers_for_gpu, gpus, is_jetson
from buildcfg.facts.libraries import CAPABILITIES
from buildcfg.facts.tables import dotted
from buildcfg.plan import Plan
from buildcfg.profile import Profile


def to_container(plan: Plan) -> str:
    lines = [
        "# Made by buildcfg gen, for docker run --env-file or a .env file in enroot's environ.d."
    ]
    if plan.profile.cuda == "none":
        lines.append("# A CPU build needs nothing from the driver.")
    else:
        lines += [*_capabilities(plan.profile), *_requirement(plan.profile)]
    return "\n".join(lines) + "\n"


def _capabilities(profile: Profile) -> Iterator[str]:
    wanted = {"compute", *profile.features}
    if profile.nvml != "off":
        wanted.add("utility")
    yield "# Choose the GPUs apart from this file, with --gpus or NVIDIA_VISIBLE_DEVICES."
    yield "# The driver's parts to mount. NVML comes with utility, not with compute."
    if "ngx" in wanted:
        yield "# enroot refuses ngx."
    yield "NVIDIA_DRIVER_CAPABILITIES=" + ",".join(name for name in CAPABILITIES if name in wanted)


def _requirement(profile: Profile) -> Iterator[str]:
    alternatives = _alternatives(profile)
    if not alternatives:
        return
    yield "# enroot and NVIDIA's container hook refuse to start the container on any other driver."
    yield "# CDI, used by Podman and by the Container Toolkit from 1.18, does not check this line."
    yield "# Run buildcfg doctor in the container to check the driver there."
    if _jetsons(profile):
        yield "# A Jetson's runtime does not know the driver's version, so CUDA's stands for it."
    else:
        yield "# A Jetson cannot meet this line. For one, name its GPU in the profile."
    yield "NVIDIA_REQUIRE_DRIVER=" + " ".join(alternatives)


def _jetsons(profile: Profile) -> list[int]:
    """The Jetsons that the profile names, or that its architecture or its driver points to."""
    if profile.arch == "x86_64":
        return []
    is_jetpack = profile.driver and profile.driver.oldest.branch == JETPACK_6
    is_arm = profile.arch or is_jetpack
    return [sm for sm in profile.sms or (gpus() if is_arm else ()) if is_jetson(sm)]


def _alternatives(profile: Profile) -> list[str]:
    """In the runtimes' notation, where a comma is `and`. One alternative must hold.

    On a Jetson the runtime knows `cuda` and `arch`, and any condition on `driver` fails.
    """
    toolkit = profile.toolkit
    drivers = profile.driver or (toolkit and DriverRange.between(toolkit.oldest_driver))
    if not drivers:
        return []
    by_driver = [
        f"driver>={start}" + ("" if start == drivers.open_from else f",driver<{stop}")
        for start, stop in drivers.intervals
    ]
    if not (jetsons := _jetsons(profile)):
        return by_driver
    by_cuda = _by_cuda_version(drivers)
    if jetsons == profile.sms:
        return by_cuda
    # The Jetson runtime reads semantic versions, in which no part starts with a zero.
    return [re.sub(r"\.0(?=\d)", ".", span) for span in by_driver] + [
        f"{span},arch={sm // 10}.{sm % 10}"
        for sm in jetsons
        if drivers & drivers_for_gpu(sm)
        for span in by_cuda
    ]


def _by_cuda_version(drivers: DriverRange) -> list[str]:
    drivers, spans = drivers.on_jetsons(), []
    for start, stop in drivers.intervals:
        first, last = branch_of(start), branch_of(stop)
        # An end inside a branch leaves some of that branch in range.
        below = "<" if stop <= last.first_release and last.cuda > first.cuda else "<="
        end = "" if start == drivers.open_from else f",cuda{below}{dotted(last.cuda)}"
        spans.append(f"cuda>={dotted(first.cuda)}{end}")
    return spans
