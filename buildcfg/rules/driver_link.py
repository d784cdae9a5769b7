from buildcfg.facts.libraries import driver_libraries, stem
from buildcfg.facts.symbols import NVML
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom, unset
from buildcfg.vendors.cuda import is_driver_copy

LINKED = Kind(
    "linked",
    "needs {library} in order to load[ (imports {symbols})], against {promise}",
    varies=("symbols",),
)


def check(context: Context) -> Facts:
    driverless = context.target.driverless
    nvml = context.profile.nvml if context.stage != "running" else None
    if driverless is None and nvml is None:
        yield unset("cuda.driverless", "cuda.nvml")
    for file, cuda in context.artifact.cuda.items():
        for library, imports in () if is_driver_copy(file) else cuda.driver_libraries.items():
            # An object's imports may still meet the lazy loader when it is linked.
            is_linked = file.binary.is_linked
            if library == stem(NVML) and (nvml == "off" or (nvml == "lazy" and is_linked)):
                promise = f"cuda.nvml = {nvml}"
            elif driverless and is_linked:
                promise = "cuda.driverless = true"
            else:
                continue
            name = driver_libraries()[library].soname or library
            yield LINKED.error(file, library=name, symbols=imports, promise=promise)


RULE = Rule(
    id="driver-link",
    stages=BUILDING | RUNNING,
    harm=Harm.NEEDS_ANOTHER_MACHINE,
    summary="A hard need of the driver or NVML where the profile says driverless, lazy or off",
    explanation="A file that links a driver library cannot be loaded on a node without one, even "
    "if it would never use the GPU there. The lazy loader of `gen` cannot reach a stub linked by "
    "a hard-coded path, a prebuilt library, or a function newer than the tables.",
    builder_fix="Build it with the flags from `buildcfg gen`, linking the driver by name or as "
    "CUDA::cuda_driver or CUDA::nvml. Waive the rule for a plugin that only GPU nodes load.",
    user_fix="Use a CPU build on machines that have no driver.",
    check=check,
    symptoms=(
        Symptom(
            r"(?P<library>libcuda\.so\.1|libnvidia-ml\.so\.1): cannot open shared object",
            "The file links the driver directly, and this machine or container has none.",
            "OSError: libcuda.so.1: cannot open shared object file: No such file or directory",
        ),
    ),
)
