from buildcfg.facts.drivers import Driver, DriverRange, branches
from buildcfg.facts.tables import dotted
from buildcfg.facts.toolkits import runtime_floor, toolkits
from buildcfg.profile import Profile
from buildcfg.rules import (
    BUILDING,
    PROFILE,
    RUNNING,
    Context,
    Facts,
    Harm,
    Kind,
    Rule,
    Symptom,
    unset,
)
from buildcfg.target import Target

_UPGRADE = "Upgrade buildcfg, or check NVIDIA's release notes by hand."
_CUDA = "CUDA {cuda}[ ({source})]"

TOO_NEW = Kind(
    "too-new",
    _CUDA + " needs driver {needs_driver} or newer, not {driver}",
    "{remedy:raise_floor}",
    "{remedy:get_newer_driver}",
    blames_driver=True,
)
UNKNOWN_CUDA = Kind(
    "unknown-cuda",
    _CUDA + " is unknown: the tables end at CUDA {newest}",
    _UPGRADE,
    _UPGRADE,
    ("source",),
)
UNKNOWN_DRIVER = Kind(
    "unknown-driver", "driver {driver} is unknown: the tables end at branch {newest}", _UPGRADE
)
MAY_BE_TOO_NEW = Kind("may-be-too-new", _CUDA + " may need driver {needs_driver}; set cuda.version")
HIDDEN_RUNTIME = Kind("hidden-runtime", "the version of its static CUDA runtime is hidden")


def check_profile(profile: Profile) -> Facts:
    version, drivers = profile.cuda_version, Target.of(profile).drivers
    if version and not profile.toolkit:
        yield UNKNOWN_CUDA.warning(PROFILE, cuda=dotted(version), newest=str(toolkits()[-1]))
    if drivers and drivers.oldest.branch > (newest := branches()[-1].number):
        yield UNKNOWN_DRIVER.warning(PROFILE, driver=drivers.oldest, newest=newest)
    if drivers and version and (floor := runtime_floor(version)) and drivers.oldest < floor:
        yield TOO_NEW.error(PROFILE, cuda=dotted(version), **_too_old(drivers.oldest, floor))


def check(context: Context) -> Facts:
    from buildcfg.needs.model import RuntimeNeed  # `gen` imports this module, and reads no files.

    if not context.target.drivers:
        yield unset("cuda.driver")
        return
    oldest, reported = context.target.drivers.oldest, set()
    for need in context.artifact.needs.drivers:
        if not isinstance(need, RuntimeNeed):
            continue
        file, releases = need.file, need.runtime.releases
        cuda = {"cuda": need.runtime.release, "source": need.runtime.source}
        if releases[0] > toolkits()[-1].version:
            yield UNKNOWN_CUDA.warning(file, newest=str(toolkits()[-1]), **cuda)
        # A library's name may stand for several releases, of which the profile names one.
        promised = [release for release in releases if release == context.profile.cuda_version]
        floors = sorted(filter(None, map(runtime_floor, promised or releases)))
        if oldest < floors[0] and (file, floors[-1]) not in reported:
            reported.add((file, floors[-1]))
            yield TOO_NEW.error(file, **cuda, **_too_old(oldest, floors[-1]))
        elif floors[0] <= oldest < floors[-1]:
            yield MAY_BE_TOO_NEW.undecided(file, needs_driver=floors[-1], **cuda)
    for file, use in context.artifact.cuda.items():
        if use.static_runtime and not use.runtimes:
            yield HIDDEN_RUNTIME.undecided(file)


def _too_old(driver: Driver, floor: Driver) -> dict[str, object]:
    drivers = DriverRange.between(floor)
    return {"driver": driver, "needs_driver": floor, "drivers": drivers, "rebuild": "toolkit"}


RULE = Rule(
    id="toolkit-driver",
    stages=BUILDING | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="A CUDA runtime, shared or static, that needs a newer driver",
    explanation="The CUDA runtime refuses to start on a driver older than its floor. From CUDA 11 "
    "on, every minor release of a major shares one floor (450.80.02, 525.60.13, 580). nvcc links "
    "the runtime statically by default, so the need often shows in no DT_NEEDED entry.",
    builder_fix="Build with an older toolkit, or raise the driver floor.",
    user_fix="Use a build for an older CUDA, or ask the admin for a newer driver.",
    check=check,
    check_profile=check_profile,
    symptoms=(
        Symptom(
            r"CUDA driver version is insufficient for CUDA runtime|cudaErrorInsufficientDriver"
            r"|NVIDIA driver on your system is too old",
            "The driver is older than the CUDA runtime in the program, or there is no driver.",
            "CUDA error 35: CUDA driver version is insufficient for CUDA runtime version",
        ),
        Symptom(
            r"API call is not supported in the installed CUDA driver|CallRequiresNewerDriver",
            "The runtime started on an older driver of the same CUDA major, but this one call "
            "needs the toolkit's own driver. No file shows whether such a call is guarded.",
            "NCCL WARN Cuda failure 'API call is not supported in the installed CUDA driver'",
        ),
    ),
)
