import re

from buildcfg.needs.run_paths import RunPathEntry
from buildcfg.rules import INSTALLED, Context, Facts, Harm, Kind, Rule

_BUILD_FOLDER = re.compile(
    r"/(_?build([-_.][^/]*)?|cmake-build[^/]*|_skbuild|spack-stage[^/]*|conda-bld|pip-[^/]*-\w{8})"
    r"(/|$)"
)
_SYSTEM_FOLDER = re.compile(r"/(usr/|lib/|lib64/|opt/(intel/|nvidia/|cuda|rocm))")
_EFFECT = " in its run path, so it loads libraries from the working directory"

RELATIVE = Kind(
    "relative",
    "has the relative entry {entry}" + _EFFECT,
    "Start the entry with $ORIGIN, or remove it.",
)
EMPTY = Kind(
    "empty",
    "has an empty entry" + _EFFECT,
    "Remove the entry. CMake leaves an empty one in the build tree, so check the installed files, "
    "or pass --build-tree.",
)
BUILDERS_FOLDER = Kind("builders-folder", "has the builder's folder {entry} in its run path")


def check(context: Context) -> Facts:
    for entry in context.artifact.run_paths:
        if not entry.file.argument:
            continue
        if not entry.text.startswith(("/", "$ORIGIN", "${ORIGIN}")):
            yield (RELATIVE if entry.text else EMPTY).error(entry.file, entry=entry.text)
        elif entry.text.startswith("/") and _is_the_builders(entry):
            yield BUILDERS_FOLDER.warning(entry.file, entry=entry.text)


def _is_the_builders(entry: RunPathEntry) -> bool:
    if not entry.file.package:
        return bool(_BUILD_FOLDER.search(entry.text))
    return not entry.leads_into_a_package and not _SYSTEM_FOLDER.match(f"{entry.text}/")


RULE = Rule(
    id="unsafe-rpath",
    stages=INSTALLED,
    harm=Harm.BREAKS_A_PROMISE,
    summary="A run path relative to the working directory, or into a build tree",
    explanation="A relative or empty entry makes the loader take libraries from wherever the "
    "program is started, and is an error. A folder of the builder hides a missing library until "
    "the file moves, and lets whoever creates that folder supply code; it is a warning. The "
    "absolute run paths of an installed prefix, such as Spack's, are fine.",
    builder_fix="Use entries that start with $ORIGIN, or remove the entry with patchelf.",
    user_fix="Remove the entry with patchelf.",
    check=check,
)
