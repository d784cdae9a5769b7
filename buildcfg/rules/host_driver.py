from collections.abc import Iterator

from buildcfg.facts.symbols import LIBCUDA
from buildcfg.facts.tables import dotted
from buildcfg.facts.toolkits import runtime_floor
from buildcfg.findings import Finding
from buildcfg.profile import Profile
from buildcfg.requirements.site import Need, Site
from buildcfg.rules._advice import get_libraries, get_newer_cuda, prefer
from buildcfg.rules._rule import MACHINE, Outcomes, Rule, Symptom, some
from buildcfg.target.driver_copy import DriverCopy
from buildcfg.target.machine import GPUS_FOLDER, MODULE_FILE

_UNVERSIONED = {"libcuda": "libcuda.so", "libnvidia-ml": "libnvidia-ml.so"}


def check_host(site: Site, profile: Profile) -> Outcomes:
    machine = site.machine
    if machine.cache_problem:
        yield RULE.unsettled(f"{machine.cache_problem}, so only the folders were searched")
    required = [need for need in site.needs if need.is_required]
    if not site.needs or (profile.driverless and not required and site.lacks_driver):
        return
    report = RULE.error if required else RULE.warning
    if site.lacks_driver:
        need = site.needs[0]
        if not any(site.alternatives(need)):
            effect = "" if required else ", so only its CPU code can run"
            message = f"has no NVIDIA driver: {need.name} is absent, and {need.why}{effect}"
            yield report(MACHINE, message, get_libraries(machine, has_none=True))
            return
    for need in site.needs:
        yield from _library(site, need)
    if machine.lacks_module:
        yield report(
            MACHINE,
            f"has no NVIDIA kernel module loaded: there is no {MODULE_FILE}",
            "Run this in a job on a GPU node; if this is one, ask the admin to load the module.",
        )
    else:
        for message, fix, is_sure in _devices(site):
            yield (report if is_sure else RULE.warning)("/dev", message, fix)
        yield from _unknowns(site, profile)
    yield from _against_profile(site, profile)


def _library(site: Site, need: Need) -> Outcomes:
    copy, machine = need.copy, site.machine
    if not copy:
        return
    wins = f"wins through {copy.how}"
    if site.is_stub(copy):
        yield _wrong(site, need, copy, f"is a stub, which fails every call, and {wins}")
        return
    name = _UNVERSIONED.get(need.library.stem)
    if name and (other := site.find(name, need.user)) and site.is_stub(other):
        message = f"is a stub, and wins through {other.how} for programs that open {name}"
        if _may_open(site, name):
            fix = f"Take {other.folder} off the library path; stubs are only for linking."
            yield (RULE.error if name == "libcuda.so" else RULE.warning)(other.path, message, fix)
    module = machine.module
    if machine.platform == "wsl" and copy.version and not copy.is_compat:
        if "/wsl/" not in copy.location and any(site.alternatives(need)):
            yield _wrong(site, need, copy, f"is a Linux driver's, which WSL cannot use, and {wins}")
    elif not module or copy.version == module or machine.platform != "linux":
        return
    elif not copy.version:
        yield RULE.unsettled(f"no file name shows whether {copy.path} is from driver {module}")
    elif not copy.is_compat or need.library.stem == "libnvidia-ml":
        message = f"is from driver {copy.version}, but the kernel module is {module}; it {wins}"
        yield _wrong(site, need, copy, message)
    elif need.name == LIBCUDA:
        yield from _compat(site, need, copy)


def _may_open(site: Site, name: str) -> bool:
    return not site.subject.given or any(name in f.binary.marks.opens for f in site.subject.files)


def _compat(site: Site, need: Need, copy: DriverCopy) -> Outcomes:
    module, boards = site.machine.module, site.machine.boards
    if site.is_forward_compatible(copy):
        if not copy.accepted_branches:
            yield RULE.unsettled(f"{copy.path} does not say which kernel modules it works with")
        if not boards or any("RTX" in board.name or "Quadro" in board.name for board in boards):
            yield RULE.unsettled("no file shows whether the GPUs allow cuda-compat")
        return
    if copy.version and module and copy.version < module:
        cause = f"older than the kernel module {module} (CUDA error 803)"
    elif site.consumer_boards:
        cause = f"which does not work on {some(site.consumer_boards)} (CUDA error 804)"
    else:
        branches = some(copy.accepted_branches, 12)
        cause = f"which takes kernel modules {branches} but not {module} (CUDA error 803)"
    message = f"is cuda-compat {copy.version}, {cause}; it wins through {copy.how}"
    yield _wrong(site, need, copy, message)


def _wrong(site: Site, need: Need, copy: DriverCopy, message: str) -> Finding:
    machine = site.machine
    suitable = (
        other
        for other in site.alternatives(need)
        if other.version in (machine.module, None) or not (machine.module or other.is_compat)
    )
    if better := next(suitable, None):
        fix = prefer(better, copy)
    elif site.is_stub(copy) or copy.is_compat:
        fix = f"Take {copy.folder} off the library path. No other copy is here. "
        fix += get_libraries(machine, has_none=not machine.module)
    else:
        fix = "If the driver was just updated, ask the admin to reboot or reload the module."
        fix += " If the image holds this copy, rebuild it without." * bool(machine.runtime)
    return RULE.error(copy.path, message, fix)


def _devices(site: Site) -> Iterator[tuple[str, str, bool]]:
    """Each fault with its cure, and whether it is sure to stop a program."""
    machine = site.machine
    if machine.closed_devices:
        fix = "Ask the admin for access; often that is membership of the group `video`."
        # Some sites open only a job's own GPUs to it.
        usable = set(machine.devices or ()).difference(machine.closed_devices)
        if not any(map(_is_gpu, usable)) or not all(map(_is_gpu, machine.closed_devices)):
            yield f"denies this user {some(machine.closed_devices)}", fix, True
    if machine.devices is None or machine.platform != "linux" or not machine.module:
        return
    has_gpu = any(map(_is_gpu, machine.devices))
    lacking = ["/dev/nvidiaN"] * (not has_gpu)
    lacking += ["/dev/nvidiactl"] * ("/dev/nvidiactl" not in machine.devices)
    is_sure = bool(lacking and machine.runtime)
    if any(need.name == LIBCUDA for need in site.needs):
        lacking += ["/dev/nvidia-uvm"] * ("/dev/nvidia-uvm" not in machine.devices)
    if lacking:
        # Outside a container the driver makes its nodes on first use.
        fix = "Run `nvidia-modprobe -u -c 0` on the host; a container must then be started anew."
        if machine.runtime and not has_gpu:
            fix = "Ask for a GPU, as with `srun --gpus=1`. " + get_libraries(machine, has_none=True)
        yield f"has no {some(lacking)}", fix, is_sure


def _is_gpu(node: str) -> bool:
    return node[-1].isdigit()


def _unknowns(site: Site, profile: Profile) -> Outcomes:
    machine = site.machine
    if not machine.module:
        yield RULE.unsettled(f"the kernel module's version: {MODULE_FILE} is missing or unreadable")
    if machine.devices is None:
        yield RULE.unsettled("the device nodes: /dev is missing or empty")
    if profile.gpus and not machine.boards:
        yield RULE.unsettled(f"the GPUs: {GPUS_FOLDER} lists none, so the profile's are assumed")
    elif not machine.boards:
        yield RULE.unsettled(f"the GPUs: {GPUS_FOLDER} lists none; name them with --gpus")
    elif unknown := dict.fromkeys(board.name for board in machine.boards if not board.sm):
        hint = "the profile's are assumed" if profile.gpus else "give its capability with --gpus"
        yield RULE.unsettled(f"the GPUs: {some(unknown)} is not in the tables; {hint}")


def _against_profile(site: Site, profile: Profile) -> Outcomes:
    driver, version = site.driver, profile.cuda_version
    if not driver:
        if profile.driver or version:
            yield RULE.unsettled("no file shows the driver's version, to hold against the profile")
    elif profile.driver and driver not in profile.driver:
        is_old = driver < profile.driver.oldest
        yield RULE.error(
            MACHINE,
            f"has driver {driver}, outside the profile's {profile.driver}",
            get_newer_cuda(site) if is_old else "Use a build whose profile allows this driver.",
        )
    elif version and (floor := runtime_floor(version)) and driver < floor:
        message = f"has driver {driver}, but CUDA {dotted(version)} needs {floor} or newer"
        yield RULE.error(MACHINE, message, get_newer_cuda(site))


RULE = Rule(
    id="host-driver",
    summary="On a machine: no driver, one outside the range, a stub that wins, or libraries and "
    "kernel module that disagree",
    explanation="The driver is a kernel module and libraries of exactly the same version, and the "
    "loader takes the first library that it finds. The one exception is a newer libcuda from "
    "cuda-compat, on data-centre GPUs and over the module branches that it lists. `doctor` also "
    "looks for the device nodes, and holds the version against the profile's range.",
    cure="Put the libraries of the loaded kernel module first on the library path; "
    "`buildcfg doctor` names the copy that wins and one that would work.",
    check_host=check_host,
    symptoms=(
        Symptom(
            r"CudaAPIError: \[34\]|CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary|is a stub library",
            "The toolkit's stub was loaded in place of the driver. A static NCCL says the same "
            "when its weak fallbacks beat libcudart_static; link that one as a whole archive.",
            "CUDA driver is a stub library",
        ),
        Symptom(
            r"unsupported display driver / cuda driver combination|SYSTEM_DRIVER_MISMATCH"
            r"|cudaErrorSystemDriverMismatch",
            "libcuda does not suit the kernel module; often an image's cuda-compat copy wins over "
            "a newer host driver.",
            "Error 803: system has unsupported display driver / cuda driver combination",
        ),
        Symptom(
            r"forward compatibility was attempted on non supported|COMPAT_NOT_SUPPORTED_ON_DEVICE",
            "A libcuda newer than the kernel module was loaded, on a GPU that does not allow it.",
            "Error 804: forward compatibility was attempted on non supported HW",
        ),
        Symptom(
            r"river/library version mismatch|NVML_ERROR_LIB_RM_VERSION_MISMATCH",
            "NVML and the loaded kernel module are from different drivers, as after an update.",
            "Failed to initialize NVML: Driver/library version mismatch",
            cure="Reboot or reload the module; or take the other copy off the library path.",
        ),
        Symptom(
            r"no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|Found no NVIDIA driver"
            r"|couldn't communicate with the NVIDIA driver|NVML_ERROR_DRIVER_NOT_LOADED",
            "No GPU can be reached: no kernel module, no device nodes, or none given to this job.",
            "CUDA error: no CUDA-capable device is detected",
            cure="Run it in a job or container that was given a GPU.",
        ),
    ),
)
