from buildcfg.facts.drivers import JETPACK_6, DriverRange
from buildcfg.facts.symbols import LIBCUDA
from buildcfg.facts.tables import dotted
from buildcfg.facts.toolkits import runtime_floor
from buildcfg.needs.host import Host, Request
from buildcfg.profile import Profile
from buildcfg.rules import (
    MACHINE,
    RUNNING,
    Context,
    Fact,
    Facts,
    Harm,
    Kind,
    Outcome,
    Rule,
    Symptom,
)
from buildcfg.target.driver_copy import DriverCopy, Swap
from buildcfg.target.machine import GPUS_FOLDER, MODULE_FILE

_UNVERSIONED = {"libcuda": "libcuda.so", "libnvidia-ml": "libnvidia-ml.so"}


def _wrong_copy(name: str, message: str) -> Kind:
    return Kind(
        name,
        f"{message}; it wins through {{found_by}}",
        user_fix="[{swap:swap}][Take {folder} off the library path. No other copy is here. "
        "{setup:get_driver}][If the driver was just updated, ask the admin to reboot or reload "
        "the module {stale_module}.][Ask the admin to install the libraries of driver "
        "{newer_driver}, to match the module.]"
        "[ If the {runtime} image holds this copy, rebuild it without.]",
    )


STUB = _wrong_copy("stub", "is a stub, which fails every call")
LINUX_ON_WSL = _wrong_copy("linux-on-wsl", "is a Linux driver's, which WSL cannot use")
MISMATCH = _wrong_copy("mismatch", "is from driver {version}, but the kernel module is {module}")
COMPAT = _wrong_copy(
    "compat",
    "is cuda-compat {version}, [older than the kernel module {newer_module} (CUDA error 803)]"
    "[which does not work on {boards} (CUDA error 804)]"
    "[which takes kernel modules {branches:every} but not {module} (CUDA error 803)]",
)
UNVERSIONED_STUB = Kind(
    "unversioned-stub",
    "is a stub, and wins through {found_by} for programs that open {name}",
    user_fix="Take {folder} off the library path; stubs are only for linking.",
)
NO_DRIVER = Kind(
    "no-driver",
    "has no NVIDIA driver: {library} is absent, and {reason:reason}"
    "[, so only its CPU code can run{is_optional:silent}]",
    user_fix="{setup:get_driver}",
)
NO_MODULE = Kind(
    "no-module",
    f"has no NVIDIA kernel module loaded: there is no {MODULE_FILE}",
    user_fix="Run this in a job on a GPU node; if this is one, ask the admin to load the module.",
)
CLOSED_DEVICES = Kind(
    "closed-devices",
    "denies this user {devices}",
    user_fix="Ask the admin for access; often that is membership of the group `video`.",
)
NO_DEVICES = Kind(
    "no-devices",
    "has no {devices}",
    user_fix="Run `nvidia-modprobe -u -c 0` on the host; a container must then be started anew.",
)
NO_GPU_GIVEN = Kind(
    "no-gpu-given",
    NO_DEVICES.message,
    user_fix="Ask for a GPU, as with `srun --gpus=1`. {setup:get_driver}",
)
TOO_OLD = Kind(
    "too-old",
    "has driver {driver}, but [CUDA {cuda} needs {needs_driver} or newer][the profile needs "
    "{range}]",
    user_fix="{remedy:get_newer_driver}",
    blames_driver=True,
)
OUT_OF_RANGE = Kind(
    "out-of-range",
    "has driver {driver}, outside the profile's {range}",
    user_fix="Use a build whose profile allows this driver.",
)
NO_CACHE = Kind("no-cache", "{problem}, so only the folders were searched")
HIDDEN_SETTINGS = Kind(
    "hidden-settings", "the image's scripts are not run, so the effect of {settings} is not known"
)
NO_STAND_IN = Kind("no-stand-in", "an image has no {what} of its own; give {option}")
HIDDEN_VERSION = Kind("hidden-version", "no file name shows whether it is from driver {module}")
HIDDEN_BRANCHES = Kind("hidden-branches", "it does not say which kernel modules it works with")
HIDDEN_COMPAT = Kind("hidden-compat", "no file shows whether the GPUs allow cuda-compat")
HIDDEN_MODULE = Kind(
    "hidden-module", f"the kernel module's version: {MODULE_FILE} is missing or unreadable"
)
HIDDEN_DEVICES = Kind("hidden-devices", "the device nodes: /dev is missing or empty")
HIDDEN_DRIVER = Kind(
    "hidden-driver", "no file shows the driver's version, to hold against the profile"
)
HIDDEN_GPUS = Kind(
    "hidden-gpus",
    "the GPUs: [{folder} lists none][{boards} is not in the tables]; "
    "[those of the profile are assumed: {assumed:gpus}][name them with {option}]",
)


def check(context: Context) -> Facts:
    if not (host := context.host):
        return
    machine, profile = host.machine, context.profile
    if machine.cache_problem:
        yield NO_CACHE.undecided(MACHINE, problem=machine.cache_problem)
    if machine.unknown_settings:
        yield HIDDEN_SETTINGS.undecided(MACHINE, settings=machine.unknown_settings)
    if machine.has_stand_in:
        yield from _stand_in(host, profile)
        return
    is_required = any(request.is_required for request in host.requests)
    if not host.requests or (profile.driverless and not is_required and host.lacks_driver):
        return
    outcome: Outcome = "error" if is_required else "warning"
    if host.lacks_driver and not any(host.alternatives(first := host.requests[0])):
        wanted = {"library": first.name, "reason": first.reason, "is_optional": not is_required}
        outcome = "note" if host.has_no_use_for_a_driver else outcome
        yield NO_DRIVER.fact(outcome, MACHINE, setup=host.setup(has_no_driver=True), **wanted)
        return
    for request in host.requests:
        if request.copy:
            yield from _library(host, request, request.copy)
    if machine.lacks_module:
        yield NO_MODULE.fact(outcome, MACHINE)
    else:
        yield from _devices(host, outcome)
        yield from _unknowns(host, profile)
    yield from _against_profile(host, profile)


def _stand_in(host: Host, profile: Profile) -> Facts:
    for request in host.requests:
        if request.copy:
            yield from _library(host, request, request.copy)
    if any(use.uses_cuda for use in host.artifact.cuda.values()):
        if not host.target.drivers:
            yield NO_STAND_IN.undecided(MACHINE, what="driver", option="--driver")
        if not host.target.sms:
            yield NO_STAND_IN.undecided(MACHINE, what="GPUs", option="--gpus")
    if host.target.drivers:
        yield from _against_profile(host, profile)


def _library(host: Host, request: Request, copy: DriverCopy) -> Facts:
    machine, module = host.machine, host.machine.module
    if host.is_stub(copy):
        yield _wrong(STUB, host, request, copy)
        return
    name = _UNVERSIONED.get(request.library.stem)
    if name and (other := host.find(name, request.user)) and host.is_stub(other):
        files = host.artifact.files
        if not files or any(name in file.binary.marks.opens for file in files):
            report = UNVERSIONED_STUB.error if name == "libcuda.so" else UNVERSIONED_STUB.warning
            yield report(other.path, name=name, found_by=other.found_by, folder=other.folder)
    if machine.platform == "wsl" and copy.version and not copy.is_compat:
        if "/wsl/" not in copy.location and any(host.alternatives(request)):
            yield _wrong(LINUX_ON_WSL, host, request, copy)
    elif not module or copy.version == module or machine.platform != "linux":
        return
    elif not copy.version:
        yield HIDDEN_VERSION.undecided(copy.path, module=module)
    elif not copy.is_compat or request.library.stem == "libnvidia-ml":
        yield _wrong(MISMATCH, host, request, copy)
    elif request.name != LIBCUDA:
        return
    elif host.is_forward_compatible(copy):
        if not copy.accepted_branches:
            yield HIDDEN_BRANCHES.undecided(copy.path)
        if not machine.boards or any("RTX" in b.name or "Quadro" in b.name for b in machine.boards):
            yield HIDDEN_COMPAT.undecided(MACHINE)
    elif copy.version < module:
        yield _wrong(COMPAT, host, request, copy, newer_module=module)
    elif host.consumer_boards:
        yield _wrong(COMPAT, host, request, copy, boards=host.consumer_boards)
    else:
        yield _wrong(COMPAT, host, request, copy, branches=copy.accepted_branches)


def _wrong(kind: Kind, host: Host, request: Request, copy: DriverCopy, **evidence: object) -> Fact:
    module = host.machine.module
    suitable = (
        other
        for other in host.alternatives(request)
        if other.version in (module, None) or not (module or other.is_compat)
    )
    if better := next(suitable, None):
        evidence |= {"swap": Swap.of(copy, better)}
    elif host.is_stub(copy) or copy.is_compat:
        evidence |= {"folder": copy.folder, "setup": host.setup(has_no_driver=not module)}
    else:
        # A reboot loads the newest module, so it cannot help libraries that are older.
        is_older = copy.version and module and copy.version < module
        evidence |= {"newer_driver" if is_older else "stale_module": module}
        evidence |= {"runtime": host.machine.runtime}
    return kind.error(
        copy.path, found_by=copy.found_by, version=copy.version, module=module, **evidence
    )


def _devices(host: Host, outcome: Outcome) -> Facts:
    def is_gpu(node: str) -> bool:
        return node[-1].isdigit()

    machine = host.machine
    if closed := machine.closed_devices:
        # Some sites open only a job's own GPUs to it.
        usable = set(machine.devices or ()).difference(closed)
        if not any(map(is_gpu, usable)) or not all(map(is_gpu, closed)):
            yield CLOSED_DEVICES.fact(outcome, "/dev", devices=closed)
    if machine.devices is None or machine.platform != "linux" or not machine.module:
        return
    has_gpu = any(map(is_gpu, machine.devices))
    wanted = ["/dev/nvidiactl"] if has_gpu else ["/dev/nvidiaN", "/dev/nvidiactl"]
    # Outside a container the driver makes its nodes on first use.
    if not machine.runtime or set(wanted).issubset(machine.devices):
        outcome = "warning"
    if any(request.name == LIBCUDA for request in host.requests):
        wanted.append("/dev/nvidia-uvm")
    if lacking := [node for node in wanted if node not in machine.devices]:
        kind = NO_GPU_GIVEN if machine.runtime and not has_gpu else NO_DEVICES
        yield kind.fact(outcome, "/dev", devices=lacking, setup=host.setup(has_no_driver=True))


def _unknowns(host: Host, profile: Profile) -> Facts:
    machine = host.machine
    if not machine.module:
        yield HIDDEN_MODULE.undecided(MACHINE)
    if machine.devices is None:
        yield HIDDEN_DEVICES.undecided(MACHINE)
    way_out = {"assumed": profile.sms} if profile.gpus else {"option": "--gpus"}
    if not machine.boards:
        yield HIDDEN_GPUS.undecided(MACHINE, folder=GPUS_FOLDER, **way_out)
    elif unknown := dict.fromkeys(board.name for board in machine.boards if not board.sm):
        yield HIDDEN_GPUS.undecided(MACHINE, boards=list(unknown), **way_out)


def _against_profile(host: Host, profile: Profile) -> Facts:
    version, promised = profile.cuda_version, profile.driver
    if not host.target.drivers:
        if promised or version:
            yield HIDDEN_DRIVER.undecided(MACHINE)
        return
    driver, too_old = host.target.drivers.oldest, {"driver": host.driver, "rebuild": "toolkit"}
    if promised and host.driver and promised.oldest.branch == JETPACK_6:
        driver = host.driver
    if promised and driver < promised.oldest:
        yield TOO_OLD.error(MACHINE, range=promised, drivers=promised, **too_old)
    elif promised and host.driver and driver not in promised and host.driver not in promised:
        yield OUT_OF_RANGE.error(MACHINE, driver=host.driver, range=promised)
    elif version and (floor := runtime_floor(version)) and driver < floor:
        drivers = DriverRange.between(floor)
        yield TOO_OLD.error(
            MACHINE, cuda=dotted(version), needs_driver=floor, drivers=drivers, **too_old
        )


RULE = Rule(
    id="host-driver",
    stages=RUNNING,
    harm=Harm.BREAKS_INSTALLATION,
    summary="On a machine: no driver, one outside the range, a stub that wins, or libraries and "
    "kernel module that disagree",
    explanation="The driver is a kernel module and libraries of exactly the same version, and the "
    "loader takes the first library that it finds. The one exception is a newer libcuda from "
    "cuda-compat, on data-centre GPUs and over the module branches that it lists. `doctor` also "
    "looks for the device nodes, and holds the version against the profile's range.",
    builder_fix="Keep stubs and driver libraries out of the package and the image.",
    user_fix="Put the libraries of the loaded kernel module first on the library path; "
    "`buildcfg doctor` names the copy that wins and one that would work.",
    check=check,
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
            fix="Reboot or reload the module; or take the other copy off the library path.",
        ),
        Symptom(
            r"no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|Found no NVIDIA driver"
            r"|couldn't communicate with the NVIDIA driver|NVML_ERROR_DRIVER_NOT_LOADED",
            "No GPU can be reached: no kernel module, no device nodes, or none given to this job.",
            "CUDA error: no CUDA-capable device is detected",
            fix="Run it in a job or container that was given a GPU.",
        ),
    ),
)
