from buildcfg.facts.libraries import stem
from buildcfg.facts.symbols import LIBCUDA, NVML
from buildcfg.rules import BUILDING, Context, Facts, Harm, Kind, Rule
from buildcfg.vendors.cuda import is_driver_copy, is_stub

_ENTRY_POINTS = {LIBCUDA: "cuInit", NVML: "nvmlInit_v2"}

STUB = Kind("stub", "is a stub of the driver's {library}", varies=("library",))
COPY = Kind("copy", "is a copy of the driver's {library}", varies=("library",))
EXPORTS = Kind(
    "exports",
    "exports {symbol}, so other files may call it in place of {library}",
    "Hide the driver's names, as -Wl,--exclude-libs,ALL does for an archive.",
)


def check(context: Context) -> Facts:
    loaded = {link.file for user, link in context.artifact.links if not is_driver_copy(user)}
    for file in context.artifact.given:
        if is_driver_copy(file):
            kind = STUB if is_stub(file) else COPY
            # The toolkit's packages, and a prefix with them, have these out of the loader's way.
            may_be_toolkit = not file.package or file.package.name.startswith("cuda-")
            is_set_aside = file.location.split("/")[-2].endswith(("stubs", "compat"))
            is_harmless = may_be_toolkit and is_set_aside and file not in loaded
            yield (kind.warning if is_harmless else kind.error)(
                file, library=stem(file.library_name)
            )
        elif file.binary.kind == "library":
            for library, entry_point in _ENTRY_POINTS.items():
                if entry_point in file.binary.exports:
                    yield EXPORTS.warning(file, symbol=entry_point, library=library)


RULE = Rule(
    id="driver-bundled",
    stages=BUILDING,
    harm=Harm.STOPS_LOADING,
    summary="A stub or driver library shipped in the artifact",
    explanation="A stub fails every call, and a real driver library works only with the kernel "
    "module of exactly its version. Tools that copy dependencies into a package take both "
    "unless told not to. In a prefix or a toolkit's package, an unused copy under stubs/ or "
    "compat/ is a warning.",
    builder_fix="Leave it out, as with `auditwheel repair --exclude libcuda.so.1`.",
    user_fix="Delete that copy, so that the machine's own driver is loaded.",
    check=check,
)
