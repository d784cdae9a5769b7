import shlex

from buildcfg.facts.containers import CAPABILITIES_VARIABLE, origin_of
from buildcfg.facts.libraries import driver_libraries
from buildcfg.facts.symbols import LIBCUDA
from buildcfg.findings import Owner
from buildcfg.needs.host import Host
from buildcfg.rules import RUNNING, Context, Facts, Harm, Kind, Outcome, Rule, Symptom

_ABSENT = "is not on the library path, and {reason:reason}"
OFF_THE_PATH = Kind("off-the-path", _ABSENT, user_fix="It lies in {folder}: {folder:put_first}.")
OTHER_NAME = Kind(
    "other-name",
    _ABSENT,
    user_fix="Link it by the name {soname}, which is here, or make such a link.",
)
NOT_MOUNTED = Kind(
    "not-mounted",
    _ABSENT + "; it comes with {origin}[. NVIDIA_DRIVER_CAPABILITIES reads '{variable}' here, but "
    "the files disagree: only its value before the container started counts]",
    user_fix="{setup:get_driver}",
)
NO_LINK_NAME = Kind(
    "no-link-name",
    "is absent, and {package} links with -lcuda when it compiles its first kernel",
    user_fix="Upgrade {package}, or make the link in a folder of your own: "
    "`ln -s {target} DIR/libcuda.so`, then `export LIBRARY_PATH=DIR`.",
)


def check(context: Context) -> Facts:
    if not (host := context.host):
        return
    machine = host.machine
    yield from _for_triton(host)
    for request in (request for request in host.requests if not request.copy):
        elsewhere = next(host.alternatives(request), None)
        outcome: Outcome = "error" if request.is_required else "warning"
        if request.is_for_a_plugin and not request.is_required and request.name != LIBCUDA:
            outcome = "note"
        name, soname, reason = request.name, request.library.soname, request.reason
        if elsewhere and name == soname:
            yield OFF_THE_PATH.fact(outcome, name, reason=reason, folder=elsewhere.folder)
        elif elsewhere:
            yield OTHER_NAME.fact(outcome, name, reason=reason, soname=soname)
        # With no driver at all, host-driver says so once.
        elif not host.lacks_driver:
            # An image's distribution says nothing of the host's, where the package belongs.
            family = None if machine.runtime else machine.family
            is_claimed = host.claimed_capabilities.intersection(request.library.capabilities)
            yield NOT_MOUNTED.fact(
                outcome,
                name,
                reason=reason,
                origin=origin_of(request.library, machine.module or host.driver, family),
                variable=machine.capabilities_variable if is_claimed else None,
                setup=host.setup(has_no_driver=not host.capabilities),
            )


def _for_triton(host: Host) -> Facts:
    """Containers get libcuda.so.1, and often not the name without a version that linkers want."""
    artifact = host.artifact
    for package in (each for each in artifact.conflicts.packages if each.name.endswith("triton")):
        driver, code = host.find(LIBCUDA), artifact.python.code(package)
        # Later releases link the file by its whole name.
        if driver and not host.can_link_libcuda(driver) and not code.holds(rb"= \[.libcuda\.so\.1"):
            yield NO_LINK_NAME.fact(
                "error" if host.is_asked_for_cuda else "warning",
                "libcuda.so",
                package=package.name,
                target=shlex.quote(driver.path),
            )._replace(owner=Owner(package.name, package.version))


_STEMS = "|".join(name for name in driver_libraries() if name not in ("libcuda", "libnvidia-ml"))
_MOUNT_IT = (
    f"Ask for the capability before the container starts, as in `{CAPABILITIES_VARIABLE}=all srun "
    "...`; `buildcfg doctor` prints the line for your runtime. Outside one, install the package."
)


RULE = Rule(
    id="host-capability",
    stages=RUNNING,
    harm=Harm.LACKS_A_LIBRARY,
    summary="On a machine: a needed driver library is absent",
    explanation="A container gets only the driver libraries of the capabilities that were asked "
    "for when it started: `compute` has no NVML, and only `video` has the decoder. "
    f"{CAPABILITIES_VARIABLE} inside the container can read otherwise, so `doctor` goes by the "
    "files. A library that a file links, or whose feature the profile lists, is an error; one "
    "that it only opens at run time is a warning.",
    builder_fix="Open the library at run time, so that the build can do without it.",
    user_fix=_MOUNT_IT,
    check=check,
    symptoms=(
        Symptom(
            r"(?P<library>libcuda\.so(?:\.1)?|libnvidia-ml\.so(?:\.1)?): cannot open shared object",
            "No driver is on the library path: this is no GPU node, or the container got none.",
            "OSError: libcuda.so.1: cannot open shared object file: No such file or directory",
        ),
        Symptom(
            rf"(?P<library>(?:{_STEMS})\.so[.\d]*): cannot open shared object",
            "This part of the driver was not mounted into the container, or is not installed.",
            "libnvcuvid.so.1: cannot open shared object file: No such file or directory",
        ),
        Symptom(
            r"(?:dlopen|[Ff]ailed to (?:open|load)|(?:Cannot|Could not|Unable to) (?:open|load))"
            r".{0,40}(?=(?P<library>libnv(?:cuvid|idia-[a-z]+)\.so(?:\.\d+)?))libnv",
            "This part of the driver was not mounted into the container, or is not installed.",
            "dlopen libnvcuvid.so failed!",
        ),
        Symptom(
            r"couldn't find (?P<library>libnvidia-ml\.so)|NVML Shared Library Not Found"
            r"|NVML_ERROR_LIBRARY_NOT_FOUND",
            "NVML is not on the library path. The capability `compute` alone does not mount it.",
            "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.",
        ),
        Symptom(
            r"nvml error \(?13\b|NVML error \(?13\b|NVML_ERROR_FUNCTION_NOT_FOUND"
            r"|version of NVML doesn't implement this function",
            "The driver's NVML lacks the function, or NVML is absent altogether: wrappers that "
            "open it at run time, such as DALI's, return 13 for both.",
            "nvml error (13): Local version of NVML doesn't implement this function",
        ),
    ),
)
