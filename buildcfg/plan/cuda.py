"""Decisions about the toolkit, the GPU code and the driver's libraries."""

from typing import Literal

from buildcfg.facts.drivers import ZSTD_FATBIN_DRIVER, branch_of
from buildcfg.facts.symbols import drivers_exporting, nvml_header_symbols
from buildcfg.facts.tables import Version
from buildcfg.facts.toolkits import newest_toolkit_for, toolkits
from buildcfg.plan.model import UNDECIDED, Decision, GpuCode, Nvml
from buildcfg.profile import Profile
from buildcfg.target import Target

# The CUDA libraries among those that `link.static` can list.
LIBRARIES = {"cudart", "nccl", "cudnn"}


def _builds_cuda(profile: Profile) -> bool:
    return bool(profile.cuda or profile.gpus or profile.cuda_root)


def switch(profile: Profile) -> Decision[Literal["on", "off"]]:
    if _builds_cuda(profile):
        return Decision("on", "CUDA is on, because the profile names a toolkit or GPUs.")
    return UNDECIDED


def version(profile: Profile) -> Decision[Version]:
    return Decision(profile.cuda_version, "The build uses this CUDA toolkit, or stops.")


def newest_version(profile: Profile) -> Decision[Version]:
    if profile.driver and not profile.cuda_version:
        oldest = profile.driver.oldest
        newest = newest_toolkit_for(oldest)
        if newest and newest != toolkits()[-1]:
            reason = f"No later toolkit's runtime starts on driver {oldest}."
            return Decision(newest.version, reason)
    return UNDECIDED


def gpus(profile: Profile) -> Decision[list[GpuCode]]:
    asked: dict[tuple[int, str], set[str]] = {}
    for gpu in profile.gpus:
        asked.setdefault((gpu.sm, gpu.suffix), set()).add(gpu.code)
    # A bare number means real code and PTX, as in CMake. Each listed GPU runs its real code, so
    # only later GPUs need that PTX. None runs the PTX of an `a` target.
    code = [
        GpuCode(
            sm,
            suffix,
            real=codes != {"virtual"} or not _compiles_ptx(profile, sm),
            ptx=bool(codes & {"virtual", "both"}) or ("bare" in codes and suffix != "a"),
        )
        for (sm, suffix), codes in asked.items()
    ]
    reason = "The GPU code to build: -real is machine code, -virtual is PTX, and a number is both."
    if any(gpu.code == "virtual" and not _compiles_ptx(profile, gpu.sm) for gpu in profile.gpus):
        reason = (
            "Real code for each GPU, even those listed as virtual: "
            "the oldest driver may not compile the toolkit's PTX."
        )
    return Decision(code or None, reason)


def _compiles_ptx(profile: Profile, sm: int) -> bool:
    driver = Target.of(profile).oldest_driver_for(sm)
    if driver is None:
        return True
    return profile.toolkit is not None and branch_of(driver).ptx >= profile.toolkit.ptx


def compression(profile: Profile) -> Decision[Literal["lz4"]]:
    if profile.driver and _builds_cuda(profile):
        per_gpu = filter(None, map(Target.of(profile).oldest_driver_for, profile.sms))
        oldest = min(per_gpu, default=profile.driver.oldest)
        if oldest < ZSTD_FATBIN_DRIVER:
            return Decision("lz4", f"Driver {oldest} cannot unpack GPU code packed with zstd.")
    return UNDECIDED


def libcuda(profile: Profile) -> Decision[Literal["link", "lazy"]]:
    if profile.driverless:
        reason = "The build must load with no driver, so libcuda is opened only if it is there."
        return Decision("lazy", reason)
    is_static = LIBRARIES.intersection(profile.static or ())
    if _builds_cuda(profile) or profile.driver or profile.nvml or is_static:
        reason = "A stub stands in for libcuda when linking, and never reaches a run path."
        return Decision("link", reason)
    return UNDECIDED


def nvml(profile: Profile) -> Decision[Nvml]:
    lazily = "so NVML is opened at run time"
    if not (profile.nvml or profile.driverless):
        return UNDECIDED
    if profile.nvml == "off":
        reason = "NVML is off. A target that links it all the same gets the lazy loader."
        return Decision("off", reason)
    if profile.nvml == "lazy":
        return Decision("lazy", f"The profile asks for the lazy loader, {lazily}.")
    if profile.nvml == "link":
        reason = "NVML is linked; verify checks that each driver has the calls used."
        return Decision("link", reason)
    if profile.driverless:
        return Decision("lazy", f"The build must load with no driver, {lazily}.")
    if not (profile.driver and profile.toolkit):
        reason = f"Without a driver range and a known toolkit no call is certain, {lazily}."
        return Decision("lazy", reason)
    header = f"the nvml.h of CUDA {profile.toolkit}"
    for symbol in nvml_header_symbols(profile.toolkit.version):
        exporting = drivers_exporting(symbol)
        if exporting is not None and (lacking := profile.driver - exporting):
            reason = f"Driver {lacking.oldest} lacks {symbol}, which {header} binds to, {lazily}."
            return Decision("lazy", reason)
    return Decision("link", f"Every driver in range has all that {header} binds to.")
