import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from buildcfg.elf.device_code import DeviceCode
from buildcfg.facts.drivers import branch_of, general_release
from buildcfg.facts.gpus import gpu_label
from buildcfg.facts.toolkits import find_toolkit
from buildcfg.findings import Finding
from buildcfg.loader import File
from buildcfg.profile import Profile
from buildcfg.requirements import Subject
from buildcfg.requirements.coverage import Coverage, coverage, is_opaque, own_gpus
from buildcfg.requirements.cuda import is_driver_copy
from buildcfg.rules._rule import Outcomes, Rule, Symptom, some

if TYPE_CHECKING:
    from buildcfg.requirements.site import Site

_FIRST_TOOLKIT_WITH_GROUPS = (13, 4)


def check(subject: Subject, profile: Profile) -> Outcomes:
    if not profile.gpus:
        yield RULE.unset("cuda.gpus")
    for file in subject.files:
        code = file.binary.device_code
        if profile.gpus and file.binary.hidden_content:
            yield RULE.unsettled(f"{file.path}: {file.binary.hidden_content}")
        if not code.units or is_driver_copy(file):
            continue
        # With no GPUs promised, the driver range can still be held against the file's own.
        results = {
            sm: coverage(code, sm, profile.oldest_driver_for(sm))
            for sm in profile.sms or own_gpus(code)
        }
        if profile.gpus:
            yield from _findings(file, results, profile, is_promised=True)
            yield from _open_questions(file, results, profile)
        else:
            blocked = {sm: result for sm, result in results.items() if result.obstacle}
            yield from _findings(file, blocked, profile, len(blocked) == len(results))


def check_host(site: "Site", profile: Profile) -> Outcomes:
    """PTX that NVRTC makes at run time is as new as the NVRTC that this machine loads."""
    for user, link in site.subject.links:
        if not (link.file and site.driver and link.name.startswith("libnvrtc.")):
            continue
        real = site.subject.tree.resolve(link.file.location) or ""
        release = re.search(r"\.so\.(\d{1,3})\.(\d{1,3})\.\d+$", real)
        toolkit = find_toolkit((int(release[1]), int(release[2]))) if release else None
        only_ptx = user.binary.imports_matching("nvrtcGet(?:PTX|CUBIN)") == ["nvrtcGetPTX"]
        if toolkit and only_ptx and toolkit.ptx > branch_of(site.driver).ptx:
            yield RULE.warning(
                user.path,
                f"takes PTX from NVRTC {toolkit}, which driver {site.driver} cannot compile",
                "Put an older libnvrtc first, or have the code ask for nvrtcGetCUBIN.",
            )


def _findings(
    file: File, results: dict[int, Coverage], profile: Profile, is_promised: bool
) -> Iterator[Finding]:
    groups = defaultdict(list)
    for sm, result in results.items():
        if result.failing:
            groups[result.status, result.obstacle].append(sm)
    for (status, obstacle), sms in groups.items():
        gpus = some(map(gpu_label, sms), 8)
        worst = max((results[sm] for sm in sms), key=lambda result: result.failing)
        share = f"{'up to ' * (len(sms) > 1)}{worst.failing} of its {worst.total} units"
        if obstacle:
            first = general_release(obstacle.driver)
            cause = f"{obstacle.what} needs driver {first}, not {profile.oldest_driver_for(sms[0])}"
            remedy = "add SASS" if "PTX" in obstacle.what else "use --compress-mode=speed"
            fix = f"Use --driver {first}, or {remedy} for {some([f'sm_{sm}' for sm in sms], 8)}."
        else:
            cause = "no suitable SASS or PTX"
            fix = "Build every source file for these GPUs, or drop them from the profile."
        if any(not unit.images for unit in file.binary.device_code.units):
            yield RULE.error(
                file.path,
                f"cannot run on {gpus}: no device link took in its relocatable kernels",
                "Link with nvcc, and give the link the same -gencode options as the compile.",
            )
        elif status == "partial":
            if not file.argument:
                continue
            yield RULE.warning(
                file.path,
                f"partial on {gpus}: {share} cannot run ({cause})",
                "Nothing, if the code picks its kernels by GPU, as it appears to. " + fix,
            )
        else:
            where = f" in {share}" if worst.failing < worst.total else ""
            holds = "" if obstacle or where else f"; it has {_targets(file.binary.device_code)}"
            report = RULE.error if is_promised else RULE.warning
            yield report(file.path, f"cannot run on {gpus}: {cause}{where}{holds}", fix)


def _open_questions(file: File, results: dict[int, Coverage], profile: Profile) -> Outcomes:
    code = file.binary.device_code
    if file.argument and any(map(is_opaque, code.units)):
        yield RULE.unsettled(f"{file.path}: some device code is only LTO IR or of an unknown kind")
    toolkit = find_toolkit(_FIRST_TOOLKIT_WITH_GROUPS)
    for sm, result in results.items():
        driver = profile.oldest_driver_for(sm)
        if not driver and result.status == "JIT":
            yield RULE.unsettled(f"{file.path}: sm_{sm} depends on PTX, and cuda.driver is not set")
        if result.leans_on_groups and driver and toolkit and driver < toolkit.native_driver:
            yield RULE.unsettled(f"{file.path}: no source says which drivers take --concat groups")


def _targets(code: DeviceCode) -> str:
    kinds = {"SASS": code.targets("sass"), "PTX": code.targets("ptx")}
    return " and ".join(
        f"{kind} {', '.join(f'{sm}{suffix}' for sm, suffix in sorted(targets))}"
        for kind, targets in kinds.items()
        if targets
    )


RULE = Rule(
    id="gpu-coverage",
    summary="A unit with kernels that a GPU cannot run",
    explanation="Each CUDA source file becomes a unit, and each unit needs its own image for the "
    "GPU: SASS of the same major and no higher minor, or PTX that the oldest driver can compile. "
    "Drivers before 550.54.14 cannot unpack zstd. A file that plainly picks kernels by GPU, as "
    "cuBLAS does, gets only the warning 'partial': it has `a` or `f` targets, or a unit built for "
    "several generations that serves this GPU.",
    cure="Build every source file for the profile's GPUs, with the flags from `buildcfg gen`.",
    check=check,
    check_host=check_host,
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
            cure="Set TORCH_CUDA_ARCH_LIST to the same GPUs.",
            settle="buildcfg verify --gpus LIST PATH",
        ),
    ),
)
