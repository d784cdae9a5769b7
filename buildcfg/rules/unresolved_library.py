import posixpath
import re
from collections import defaultdict

from buildcfg.facts.libraries import GLIBC_LIBRARIES, driver_library, without_hash
from buildcfg.facts.toolkits import release_span, releases_with_library
from buildcfg.loader import File
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.host import Host
from buildcfg.needs.mixed_copies import foreign_cudnn_parts
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom

_NOT_FOUND = "needs {library}, which is not on the library path"

MISSING = Kind(
    "missing",
    _NOT_FOUND,
    user_fix="Load the module or install the package that has it[, which is a part of CUDA {cuda}]"
    "[, or name that package here too{is_in_a_package:silent}].",
)
NO_GLIBC = Kind("no-glibc", _NOT_FOUND, user_fix="This system has no glibc; use an image that has.")
OFF_THE_PATH = Kind(
    "off-the-path",
    _NOT_FOUND,
    user_fix="{copy} would work[: {folder:put_first}][ once {package} is installed and its folder "
    "is in LD_LIBRARY_PATH].",
)
LOADED_BY_PYTHON = Kind(
    "loaded-by-python",
    _NOT_FOUND,
    user_fix="If the import fails, load {copy} first; many packages do that themselves.",
)
NO_RUN_PATH = Kind(
    "no-run-path",
    "has no run path to a shipped library that it needs ({libraries:every})",
    "Add {entries:colons} to its run path, unless something loads that library first.",
    "If it does not load, put the folder of that library in LD_LIBRARY_PATH.",
    varies=("libraries",),
)
RENAMED_COPY = Kind(
    "renamed-copy",
    "needs {library}, a renamed copy that the wheel does not hold",
    "Repair the wheel again, or check it together with the wheel that has that file.",
)
BY_PATH = Kind(
    "by-path",
    "needs a library by the path {library}, which only the builder is sure to have",
    "Give that library a SONAME, or link it with -L and -l.",
)
_REPLACE = "Put the library or a symbolic link to it there, or link against its SONAME."
NOT_A_LIBRARY = Kind(
    "not-a-library",
    "needs {library}, but the loader first meets {place}, which is no library",
    _REPLACE,
    _REPLACE,
)
MIXED_CUDNN = Kind(
    "mixed-cudnn",
    "gets {library} from another cuDNN installation: {copy} wins through {found_by}",
    user_fix="Keep one cuDNN on the library path. If this one lacks that part, upgrade it.",
)


def check(context: Context) -> Facts:
    if host := context.host:
        yield from _missing(host)
        for user, link in foreign_cudnn_parts(host):
            copy = link.file and link.file.path
            yield MIXED_CUDNN.error(user, library=link.name, copy=copy, found_by=link.found_by)
    else:
        yield from _out_of_reach(context.artifact)
        for file, name, place in context.artifact.obstacles:
            yield NOT_A_LIBRARY.error(file, library=name, place=place)


def _out_of_reach(artifact: Artifact) -> Facts:
    shipped: dict[File, dict[str, File]] = defaultdict(dict)
    for user, link in artifact.links:
        if link.file:
            is_unreached = link.found_by.kind == "shipped-elsewhere"
            if is_unreached and bool(user.package) == bool(link.file.package):
                shipped[user][link.name] = link.file
        elif user.package and without_hash(link.name) != link.name:
            # Only a warning, since a wheel may borrow such a copy from one that it requires.
            yield RENAMED_COPY.warning(user, library=link.name)
        elif "/" in link.name and not driver_library(link.name):
            yield BY_PATH.warning(user, library=link.name)
    for user, libraries in shipped.items():
        entries = dict.fromkeys(_origin_path(user, library) for library in libraries.values())
        yield NO_RUN_PATH.warning(user, libraries=list(libraries), entries=list(entries))


def _missing(host: Host) -> Facts:
    native = {file for process in host.processes for file in process.files}
    for user, link in host.artifact.links:
        name = link.name
        # host-capability reports the driver's.
        if link.file or user not in native or driver_library(name):
            continue
        copy = host.artifact.shipped_copy(name, user)
        is_in_python_package = re.search(r"/(site|dist)-packages/", user.location)
        if copy and user.binary.kind == "library" and is_in_python_package:
            yield LOADED_BY_PYTHON.warning(user, library=name, copy=copy.path)
        elif copy and copy.package:
            yield OFF_THE_PATH.error(user, library=name, copy=copy.path, package=copy.package.name)
        elif copy:
            folder = posixpath.dirname(copy.location)
            yield OFF_THE_PATH.error(user, library=name, copy=copy.path, folder=folder)
        elif name in GLIBC_LIBRARIES and not host.machine.glibc:
            yield NO_GLIBC.error(user, library=name)
        else:
            cuda = release_span(releases) if (releases := releases_with_library(name)) else None
            yield MISSING.error(user, library=name, cuda=cuda, is_in_a_package=bool(user.package))


def _origin_path(user: File, library: File) -> str:
    def folder(file: File) -> str:
        # Packages checked together are installed under one prefix.
        place = "/" + file.location.split("/", 2)[2] if file.package else file.location
        return posixpath.dirname(place)

    return f"$ORIGIN/{posixpath.relpath(folder(library), folder(user))}".removesuffix("/.")


RULE = Rule(
    id="unresolved-library",
    stages=BUILDING | RUNNING,
    harm=Harm.LACKS_A_LIBRARY,
    summary="A library that the loader would not find",
    explanation="`verify` follows run paths as glibc does, but not this machine's "
    "LD_LIBRARY_PATH or cache. A library that it does not find is external, and only listed; a "
    "copy that is shipped but out of the loader's reach is a warning. `doctor` adds the "
    "machine's own search, and there a missing library is an error.",
    builder_fix="Install the library, or put its folder in the run path.",
    user_fix="Load the module or install the package that has the library.",
    check=check,
    symptoms=(
        Symptom(
            r"(?P<library>[\w.+-]{1,200}\.so[.\d]*): cannot open shared object file",
            "No folder on the search path has this library.",
            "ImportError: libcudnn.so.8: cannot open shared object file: No such file or directory",
        ),
        Symptom(
            r"Unable to load cu(?:SPARSE|BLAS|SOLVER|FFT|DNN|PTI)",
            "The library is absent, or an older CUDA on LD_LIBRARY_PATH beat the package's own "
            "copy of one that it needs, such as nvJitLink.",
            "RuntimeError: Unable to load cuSPARSE. Is it installed?",
            fix="Unload the CUDA module, or take its folder out of LD_LIBRARY_PATH.",
        ),
        Symptom(
            r"CUDNN_STATUS_SUBLIBRARY_(?:VERSION_MISMATCH|LOADING_FAILED)",
            "cuDNN opens its parts by name, and one is absent or comes from another release.",
            "cuDNN error: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH",
            fix="Keep one complete cuDNN on the library path.",
        ),
    ),
)
