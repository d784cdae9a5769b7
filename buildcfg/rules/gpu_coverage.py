import re
from collections import defaultdict

from buildcfg.facts.drivers import DriverRange, branch_of, general_release
from buildcfg.facts.toolkits import find_toolkit
from buildcfg.loader import File
from buildcfg.needs.coverage import Coverage, coverage, is_opaque, own_gpus, targets
from buildcfg.needs.host import Host
from buildcfg.rules import (
    BUILDING,
    HIDDEN_CONTENT,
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

_FIRST_TOOLKIT_WITH_GROUPS = (13, 4)
_REMEDY = "{remedy:raise_floor}", "{remedy:get_newer_driver}"
_CANNOT_RUN = "cannot run on {gpus:gpus}: "
_NEEDS = " needs driver {needs_driver}, not {driver}"

NO_CODE = Kind(
    "no-code",
    _CANNOT_RUN + "no suitable SASS or PTX[; it has SASS {sass:commas}][; it has PTX {ptx:commas}]",
    "Build every source file for these GPUs, or drop them from the profile.",
    varies=("sass", "ptx"),
)
UNIT_LACKS_CODE = Kind(
    "unit-lacks-code",
    _CANNOT_RUN + "no suitable SASS or PTX in {lacking} of its {units} units",
    NO_CODE.builder_fix,
    varies=("lacking", "units"),
)
_DISPATCHES = "Nothing, since the code picks its kernels by GPU."
PARTIAL = Kind(
    "partial",
    "is partial on {gpus:gpus}: {lacking} of its {units} units have no suitable SASS or PTX",
    _DISPATCHES,
    _DISPATCHES,
    varies=("gpus", "lacking", "units"),
)
NO_DEVICE_LINK = Kind(
    "no-device-link",
    _CANNOT_RUN + "no device link took in its relocatable kernels",
    "Link with nvcc, and give the link the same -gencode options as the compile.",
)
PTX_TOO_NEW = Kind("ptx-too-new", _CANNOT_RUN + "PTX {ptx}" + _NEEDS, *_REMEDY, blames_driver=True)
ZSTD = Kind("zstd", _CANNOT_RUN + "zstd-compressed device code" + _NEEDS, *_REMEDY, (), True)
NVRTC_TOO_NEW = Kind(
    "nvrtc-too-new",
    "takes PTX from NVRTC {nvrtc}, which driver {driver} cannot compile",
    user_fix="Put an older libnvrtc first, or have the code ask for nvrtcGetCUBIN.",
)
OPAQUE = Kind("opaque", "some device code is only LTO IR, or of a kind that buildcfg does not know")
PTX_WITHOUT_DRIVER = Kind(
    "ptx-without-driver", "sm_{sm} depends on PTX, and cuda.driver is not set"
)
GROUPS = Kind("groups", "no source says which drivers take the groups that --concat makes")


def check(context: Context) -> Facts:
    target = context.target
    if not target.sms:
        yield unset("cuda.gpus")
    for file in context.artifact.files if target.sms else ():
        if file.binary.hidden_content:
            yield HIDDEN_CONTENT.undecided(file, reason=file.binary.hidden_content)
    for file in context.artifact.needs.gpu_code:
        code = file.binary.device_code
        # With no GPUs promised, the driver range can still be held against the file's own.
        sms = target.sms or own_gpus(code)
        results = {sm: coverage(code, sm, target.oldest_driver_for(sm)) for sm in sms}
        yield from _blocked(file, results, target)
        if target.sms:
            yield from _lacking(file, results)
            yield from _open_questions(file, results, target)
    if context.host:
        yield from _made_at_run_time(context.host)


def _blocked(file: File, results: dict[int, Coverage], target: Target) -> Facts:
    """The GPUs whose code is there, but too new for the driver."""
    groups = defaultdict(list)
    for sm, result in results.items():
        if result.obstacle:
            groups[result.obstacle].append(sm)
    is_sure = target.sms or all(result.obstacle for result in results.values())
    for obstacle, sms in groups.items():
        yield (PTX_TOO_NEW if obstacle.ptx else ZSTD).fact(
            "error" if is_sure else "warning",
            file,
            gpus=sms,
            ptx=obstacle.ptx or None,
            needs_driver=general_release(obstacle.driver),
            driver=target.oldest_driver_for(sms[0]),
            drivers=DriverRange.between(obstacle.driver),
            rebuild="sass" if obstacle.ptx else "compression",
        )


def _lacking(file: File, results: dict[int, Coverage]) -> Facts:
    """The GPUs that some unit has no code for."""
    code = file.binary.device_code
    groups = defaultdict(list)
    for sm, result in results.items():
        if result.lacking:
            groups[result.dispatches, sum(result.lacking.values()) == result.total].append(sm)
    for (dispatches, is_whole), sms in groups.items():
        most = max(sum(results[sm].lacking.values()) for sm in sms)
        share = {"gpus": sms, "lacking": most, "units": results[sms[0]].total}
        if any(not unit.images for unit in code.units):
            yield NO_DEVICE_LINK.error(file, gpus=sms)
        elif dispatches:
            yield PARTIAL.note(file, **share)
        elif is_whole:
            yield NO_CODE.error(
                file, gpus=sms, sass=targets([code], "sass"), ptx=targets([code], "ptx")
            )
        else:
            yield UNIT_LACKS_CODE.error(file, **share)


def _open_questions(file: File, results: dict[int, Coverage], target: Target) -> Facts:
    if file.argument and any(map(is_opaque, file.binary.device_code.units)):
        yield OPAQUE.undecided(file)
    toolkit = find_toolkit(_FIRST_TOOLKIT_WITH_GROUPS)
    for sm, result in results.items():
        driver = target.oldest_driver_for(sm)
        if not driver and result.status == "JIT":
            yield PTX_WITHOUT_DRIVER.undecided(file, sm=sm)
        if result.leans_on_groups and driver and toolkit and driver < toolkit.native_driver:
            yield GROUPS.undecided(file)


def _made_at_run_time(host: Host) -> Facts:
    """PTX that NVRTC makes at run time is as new as the NVRTC that this machine loads."""
    for user, link in host.artifact.links:
        if not (link.file and host.driver and link.name.startswith("libnvrtc.")):
            continue
        release = re.search(r"\.so\.(\d{1,3})\.(\d{1,3})\.\d+$", host.real_path(link.file.location))
        toolkit = find_toolkit((int(release[1]), int(release[2]))) if release else None
        only_ptx = user.binary.imports_matching("nvrtcGet(?:PTX|CUBIN)") == ["nvrtcGetPTX"]
        if toolkit and only_ptx and toolkit.ptx > branch_of(host.driver).ptx:
            yield NVRTC_TOO_NEW.warning(user, nvrtc=str(toolkit), driver=host.driver)


RULE = Rule(
    id="gpu-coverage",
    stages=BUILDING | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="A unit with kernels that a GPU cannot run",
    explanation="Each CUDA source file becomes a unit, and each unit needs its own image for the "
    "GPU: SASS of the same major and no higher minor, or PTX that the oldest driver can compile. "
    "Drivers before 550.54.14 cannot unpack zstd. A file that plainly picks kernels by GPU, as "
    "cuBLAS does, gets only the warning 'partial': it has `a` or `f` targets, or a unit built for "
    "several generations that serves this GPU.",
    builder_fix="Build every source file for the profile's GPUs, with the flags from `buildcfg "
    "gen`.",
    user_fix="Use a build for this GPU, or a node with a GPU that this build serves.",
    check=check,
    symptoms=(
        Symptom(
            r"no kernel image is available|cudaErrorNoKernelImageForDevice|NO_BINARY_FOR_GPU"
            r"|invalid device (?:symbol|function)",
            "One unit of device code has neither SASS nor PTX for this GPU.",
            "CUDA error 209 no kernel image is available for execution on the device",
        ),
        Symptom(
            r"PTX was compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION"
            r"|cudaErrorUnsupportedPtxVersion",
            "There is no SASS for this GPU, and the PTX, shipped or made by NVRTC at run time, "
            "is newer than the driver.",
            "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        ),
        Symptom(
            r"device kernel image is invalid|cudaErrorInvalidKernelImage",
            "The driver cannot read the device code, often as it is zstd-compressed and the "
            "driver is older than 550.54.14.",
            "CUDA error: device kernel image is invalid",
        ),
        Symptom(
            r"Autodetected CUDA architecture|Automatic GPU detection failed",
            "A dependency's CMake files, often PyTorch's, chose the GPUs in place of your list.",
            "-- Autodetected CUDA architecture(s): 3.5;5.0;8.0;8.6;8.6+PTX",
            fix="Set TORCH_CUDA_ARCH_LIST to the same GPUs.",
            command="buildcfg verify --gpus LIST PATH",
        ),
    ),
)
