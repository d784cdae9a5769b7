import posixpath
import re
import shlex
from collections import defaultdict

from buildcfg.elf.records import PYTHON_FOLDER, SITE_PACKAGES
from buildcfg.facts.libraries import GLIBC_LIBRARIES, without_hash
from buildcfg.facts.toolkits import release_span, releases_with_library
from buildcfg.loader import File
from buildcfg.loader.python import is_in_python_package
from buildcfg.loader.tree import in_package
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.expected import (
    can_do_without,
    is_loaded_by_another_module,
    may_be_loaded,
    should_be_installed,
)
from buildcfg.needs.missing import Missing
from buildcfg.needs.mixed_copies import foreign_cudnn_parts
from buildcfg.needs.starting import has_musl
from buildcfg.rules import (
    BUILDING,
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
from buildcfg.sources.installed import Distribution

_NOT_FOUND = "[needs {library}{is_linked:silent}][opens {library} by name{is_part:silent}], which "
_OFF_THE_PATH = _NOT_FOUND + "is not on the library path"


def _for_both(name: str, message: str, fix: str, varies: tuple[str, ...] = ()) -> Kind:
    return Kind(name, message, fix, fix, varies)


MISSING = _for_both(
    "missing",
    _NOT_FOUND + "is not [on the library path{on_this_machine:silent}][in the {holder}]",
    "Load the module or install the package that has it[, which is a part of CUDA {cuda}]"
    "[, or name that package here too{is_in_a_package:silent}].",
)
MISSING_PART = _for_both(
    "missing-part",
    "opens parts by name when it is first used, and does not find {libraries:every}",
    "Install the whole of {product}, and put the folder of its libraries in LD_LIBRARY_PATH.",
)
NO_GLIBC = Kind(
    "no-glibc",
    _OFF_THE_PATH,
    "Build the image on a base that has glibc.",
    "This system has no glibc; use an image that has.",
    varies=("library",),
)
OFF_THE_PATH = _for_both(
    "off-the-path",
    _OFF_THE_PATH,
    "{copy}[ of {holder}] would work[: {folder:put_first}][ once {package} is installed and its "
    "folder is in LD_LIBRARY_PATH].",
)
LOADED_BY_PYTHON = _for_both(
    "loaded-by-python",
    _OFF_THE_PATH,
    "If the import fails, load {copy} first; many packages do that themselves.",
)
UNUSED_MODULE = _for_both(
    "unused-module",
    "cannot be imported without {libraries}, but {package} starts without this module",
    "If you use such a module, install the package that has its library.",
    varies=("libraries",),
)
OTHER_RELEASE = _for_both(
    "other-release",
    "needs {library}, but {holder} has {instead}",
    "Install a build of {package} for that release[, or go back with `{installer} install "
    "{older}`].",
    varies=("library", "instead"),
)
DANGLING_LINK = _for_both(
    "dangling-link",
    "needs {library}, but {link} is a link to {target}, which does not exist",
    "Restore {target}, or point the link at the library.",
)
NO_RUN_PATH = Kind(
    "no-run-path",
    "has no run path to a shipped library that it needs ({libraries:every})",
    "[Add {entries:colons} to its run path][Ship the library in NAME.data/data/lib, and add "
    "$ORIGIN/../lib to the run path{has_no_way:silent}][, unless something loads that library "
    "first{is_library:silent}].",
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
NOT_A_LIBRARY = _for_both(
    "not-a-library",
    "needs {library}, but the loader first meets {place}, which is no library",
    "Put the library or a symbolic link to it there, or link against its SONAME.",
)
MIXED_CUDNN = Kind(
    "mixed-cudnn",
    "gets {library} from another cuDNN installation: {copy} wins through {found_by}",
    user_fix="Keep one cuDNN on the library path. If this one lacks that part, upgrade it.",
)


def check(context: Context) -> Facts:
    artifact, host = context.artifact, context.host
    for file, name, place in artifact.obstacles:
        yield NOT_A_LIBRARY.error(
            file, library=name, place=_in_the_prefix(place).removeprefix(SITE_PACKAGES)
        )
    for user, link in foreign_cudnn_parts(host) if host else ():
        copy = link.file and link.file.path
        yield MIXED_CUDNN.error(user, library=link.name, copy=copy, found_by=link.found_by)
    by_user = defaultdict(list)
    for missing in artifact.missing:
        if not host or missing.user.binary.machine == host.machine.arch:
            by_user[missing.user].append(missing)
    for user, lacks in by_user.items():
        yield from _of_file(user, lacks, context)


def _of_file(user: File, lacks: list[Missing], context: Context) -> Facts:
    """On a machine or in an image every library must be found; else, those that should be there."""
    artifact, package = context.artifact, user.owner
    is_installed = isinstance(package, Distribution) and package.place.is_environment
    is_whole = artifact.is_on_a_system
    parts, unused, shipped = [], [], {}
    for missing in lacks:
        name, copy = missing.name, missing.copy
        if missing.dangling:
            link, target = missing.dangling
            yield DANGLING_LINK.error(user, library=name, link=link, target=target)
        elif artifact.lacks_glibc and name in GLIBC_LIBRARIES:
            yield _no_glibc(missing, artifact)
        elif copy and (is_whole or is_installed):
            yield from _off_the_path(missing, copy, context)
        elif copy:
            if bool(user.package) == bool(copy.package) and not missing.is_part:
                shipped[missing] = copy
        elif missing.is_part:
            parts.append(name)
        elif missing.other_release:
            yield _other_release(missing, *missing.other_release)
        elif is_whole or (is_installed and should_be_installed(missing, artifact)):
            if is_installed and can_do_without(missing, artifact, bool(context.target.sms)):
                unused.append(name)
            else:
                yield _missing(missing, context)
        elif user.package and without_hash(name) != name:
            # Only a warning, since a wheel may borrow such a copy from one that it requires.
            yield RENAMED_COPY.warning(user, library=name)
        elif "/" in name:
            yield BY_PATH.warning(user, library=name)
    if parts:
        major = parts[0].partition(".so.")[2]
        product = {"libcud": f"cuDNN {major}", "libmkl": "MKL"}.get(parts[0][:6], "NVRTC")
        report = MISSING_PART.error if is_whole or is_installed else MISSING_PART.warning
        yield report(user, library=parts[0], libraries=parts, product=product)
    if unused and package:
        yield UNUSED_MODULE.warning(user, libraries=unused, package=package.name)
    if shipped:
        yield _no_run_path(user, shipped)


def _no_glibc(missing: Missing, artifact: Artifact) -> Fact:
    """A copy elsewhere, as in a compiler's sysroot, is no cure: programs name their loader."""
    # On a system with musl, the rule `machine` says so.
    outcome: Outcome = "note" if has_musl(artifact, missing.user.binary.machine) else "error"
    return NO_GLIBC.fact(outcome, missing.user, library=missing.name, is_linked=True)


def _missing(missing: Missing, context: Context) -> Fact:
    user, name = missing.user, missing.name
    return MISSING.error(
        user,
        library=name,
        is_linked=True,
        cuda=release_span(releases) if (releases := releases_with_library(name)) else None,
        is_in_a_package=bool(user.package),
        on_this_machine=context.artifact.is_on_a_system,
        holder=None if context.artifact.is_on_a_system else "environment",
    )


def _off_the_path(missing: Missing, copy: File, context: Context) -> Facts:
    artifact, user, package = context.artifact, missing.user, missing.user.owner
    facts = {"library": missing.name, "is_linked": not missing.is_part, "is_part": missing.is_part}
    if not artifact.is_on_a_system:
        is_related = package and copy.owner in (package, *artifact.python.required_by(package))
        if not is_related or missing.is_on_every_system:
            return
    if (
        user.binary.kind == "library"
        and is_in_python_package(user)
        and may_be_loaded(missing, copy, artifact)
    ):
        # What no module links is a plugin, which one of them opens once it has loaded.
        is_plugin = not artifact.reach.is_imported(user)
        is_served = is_plugin and is_loaded_by_another_module(missing, copy, artifact)
        yield LOADED_BY_PYTHON.fact(
            "note" if is_served else "warning", user, copy=copy.path, **facts
        )
    elif copy.package:
        yield OFF_THE_PATH.error(user, copy=copy.path, package=copy.package.name, **facts)
    else:
        holder = copy.owner and f"{copy.owner.name} {copy.owner.version}"
        folder = posixpath.dirname(copy.location)
        yield OFF_THE_PATH.error(user, copy=copy.path, holder=holder, folder=folder, **facts)


def _other_release(missing: Missing, holder: Distribution, instead: str) -> Fact:
    wanted, has = (
        int(re.findall(r"\.so\.(\d+)|$", name)[0] or 0) for name in (missing.name, instead)
    )
    numbers = re.findall(r"\d+", holder.version) or ["0"]
    # A new SONAME comes with the first number of a year or of its own, and else with the second.
    release = numbers[0] if int(numbers[0]) in (has, *range(2000, 3000)) else ".".join(numbers[:2])
    # NVIDIA's wheels for another CUDA have another name.
    can_go_back = wanted < has and not holder.name.startswith("nvidia")
    return OTHER_RELEASE.error(
        missing.user,
        library=missing.name,
        holder=f"{holder.name} {holder.version}",
        instead=instead,
        package=missing.user.owner and missing.user.owner.name,
        installer=holder.installer,
        older=shlex.quote(f"{holder.name}<{release}") if can_go_back else None,
    )


def _no_run_path(user: File, shipped: dict[Missing, File]) -> Fact:
    """Nothing can load a library first for a program, but the system's own folders need no path."""
    is_library = user.binary.kind == "library"
    in_system_folder = re.compile(r"/usr(/local)?/lib(64|/[^/]*-linux-gnu)?/[^/]*$").search
    is_sure = not is_library and not all(
        missing.is_on_every_system or in_system_folder(copy.location)
        for missing, copy in shipped.items()
    )
    entries = dict.fromkeys(_origin_path(user, library) for library in shipped.values())
    return NO_RUN_PATH.fact(
        "error" if is_sure else "warning",
        user,
        libraries=[missing.name for missing in shipped],
        entries=list(entries) if all(entries) else [],
        has_no_way=not all(entries),
        is_library=is_library,
    )


def _origin_path(user: File, library: File) -> str | None:
    """None where it would pass the folder of a Python version that the wheel does not fix."""
    start, end = (posixpath.dirname(f"/{_in_the_prefix(f.location)}") for f in (user, library))
    path = f"$ORIGIN/{posixpath.relpath(end, start)}".removesuffix("/.")
    if user.package and PYTHON_FOLDER in path:
        links = (link for link, target in user.package.links.items() if target == PYTHON_FOLDER)
        return next((path.replace(PYTHON_FOLDER, posixpath.basename(link)) for link in links), None)
    return path


def _in_the_prefix(location: str) -> str:
    """Packages that are checked together are installed under one prefix."""
    return location.split("/", 2)[2] if in_package(location) else location


RULE = Rule(
    id="unresolved-library",
    stages=BUILDING | RUNNING,
    harm=Harm.LACKS_A_LIBRARY,
    summary="A library that the loader would not find",
    explanation="`verify` follows run paths as glibc does, but not this machine's "
    "LD_LIBRARY_PATH or cache. A library that it does not find is external, and only listed, "
    "unless an installed environment should hold it. A copy that is shipped but out of the "
    "loader's reach is an error for a program and a warning for a library. `doctor` adds the "
    "machine's own search, and there a missing library is an error. The parts that cuDNN, MKL "
    "and NVRTC open by name count as if they were linked.",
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
