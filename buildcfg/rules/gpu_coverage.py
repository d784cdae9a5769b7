import re
from collections import defaultdict

from buildcfg.facts.drivers import DriverRange, branch_of, general_release
from buildcfg.facts.toolkits import find_toolkit
from buildcfg.loader import File
from buildcfg.needs.coverage import Coverage, GpuCode, is_opaque, own_gpus, targets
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
_SHARE = "{lacking} of its {units} units have no suitable SASS or PTX"
_NEEDS = " needs driver {needs_driver}, not {driver}"

NO_CODE = Kind(
    "no-code",
    _CANNOT_RUN
    + "no suitable SASS or PTX[ for {kernels:symbols}], as it has only {targets:commas}",
    "Build every source file for these GPUs, or drop them from the profile.",
    varies=("kernels", "targets"),
)
UNIT_LACKS_CODE = Kind(
    "unit-lacks-code",
    _CANNOT_RUN + _SHARE + "[, with the kernels {kernels:symbols}]",
    "Build every source file for these GPUs. If the program never launches those kernels there, "
    "waive the rule for this file.",
)
MAY_DISPATCH = Kind(
    "may-dispatch",
    "on {gpus:gpus}, " + _SHARE + ", and nothing shows whether they are launched there",
)
_DISPATCHES = "Nothing, since the code picks its kernels by GPU."
PARTIAL = Kind(
    "partial",
    "is partial on {gpus:gpus}: " + _SHARE,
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
    for need in context.artifact.needs.gpu_code:
        file = need.file
        # With no GPUs promised, the driver range can still be held against the file's own.
        sms = target.sms or own_gpus(need.code)
        results = {sm: need.on(sm, target.oldest_driver_for(sm)) for sm in sms}
        yield from _blocked(file, results, target)
        if target.sms:
            yield from _lacking(need, results)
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


def _lacking(need: GpuCode, results: dict[int, Coverage]) -> Facts:
    """The GPUs that some unit has no code for."""
    file, code = need.file, need.code
    groups = defaultdict(list)
    for sm, result in results.items():
        # The weakest excuse decides.
        for excuse in [each for each in ("none", "unsure", "sure") if each in result.lacking][:1]:
            groups[excuse, sum(result.lacking[excuse].values()) == result.total].append(sm)
    for (excuse, is_whole), sms in groups.items():
        most = max(sum(results[sm].lacking[excuse].values()) for sm in sms)
        share = {"gpus": sms, "lacking": most, "units": results[sms[0]].total}
        if any(not unit.images for unit in code.units):
            yield NO_DEVICE_LINK.error(file, gpus=sms)
        elif excuse != "none":
            yield (PARTIAL.note if excuse == "sure" else MAY_DISPATCH.undecided)(file, **share)
        else:
            units = ((unit, sm) for sm in sms for unit in results[sm].lacking[excuse])
            kernels = sorted(
                {name for unit, sm in units for name in need.stranded_kernels(unit, sm)}
            )
            if is_whole:
                held = [
                    f"{k.upper()} {name}" for k in ("sass", "ptx") for name in targets([code], k)
                ]
                yield NO_CODE.error(file, gpus=sms, kernels=kernels, targets=held)
            else:
                yield UNIT_LACKS_CODE.error(file, kernels=kernels, **share)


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
    "Drivers before 550.54.14 cannot unpack zstd. A unit that lacks a GPU is excused, with the "
    "note "
    "'partial', only where the program plainly picks other kernels there: the unit has only `a` "
    "or `f` targets, a unit that serves the GPU has the same kernels, or the code is NVIDIA's own. "
    "It is undecided where the unit mixes such targets with ordinary ones, hides its kernels' "
    "names, or lies among the units of a static NVIDIA library.",
    builder_fix="Build every source file for the profile's GPUs, with the flags from `buildcfg "
    "gen`.",
    user_fix="Use a build for this GPU, or a node with a GPU that this build serves.",
    check=check,
    symptoms=(
        Symptom(
            r"no kernel image is available|cudaErrorNoKernelImageForDevice|NO_BINARY_FOR_GPU"
            r"|invalid device (?:symbol|function)|is not compatible with the current PyTorch",
            "One unit of device code has neither SASS nor PTX for this GPU.",
            "CUDA error 209 no kernel image is available for execution on the device",
        ),
        Symptom(
            r"PTX was compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION"
            r"|cudaErrorUnsupportedPtxVersion|Unsupported \.version \d",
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
