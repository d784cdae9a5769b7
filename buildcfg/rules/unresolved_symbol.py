import re

from buildcfg.facts.cxx import is_device_link_symbol
from buildcfg.facts.libraries import is_system_library
from buildcfg.loader import Link, Loaded, MissingSymbols, Process, unmet_versions
from buildcfg.needs.copies import package_of, winner
from buildcfg.needs.expected import is_imported_unaided, possible_definers
from buildcfg.needs.imports import (
    PYTHON_PREFIXES,
    has_unseen_library,
    lacks_a_whole_api,
    likely_sources,
    own_links,
    unbound_imports,
)
from buildcfg.needs.mixed_copies import races
from buildcfg.needs.processes import is_python_extension
from buildcfg.needs.runtimes import second_cxx_libraries
from buildcfg.needs.starting import is_whole_system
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
from buildcfg.vendors import blas, cxx

_ROUTINE = re.compile(r"(i?[sdcz][a-z0-9]{2,12}|ilaenv|lsame|xerbla)_(64_?)?")
_IMPORTS = "imports {symbols:symbols}, "
_NOWHERE = _IMPORTS + "which nothing loaded with it defines"
_LACKED = (
    _IMPORTS + "not defined by {copy}[ of {copy_package}], the copy that wins through {found_by}"
)
_BUILT_FOR = "[It was built for another release than {packages}. ]"
_TELL_MAKERS = "Use another build of the package, and tell its makers that this one does not load."

UNDEFINED = Kind("undefined", _NOWHERE, "Link the library that defines them.", _TELL_MAKERS)
OTHER_RELEASE = Kind(
    "other-release",
    _IMPORTS + "not defined by {libraries} or any other file",
    _BUILT_FOR + "Use the release of the library that the file was linked against, or rebuild it.",
    _BUILT_FOR
    + "Install a build of it for the library that is here, or the release of the library "
    "that it was built for.",
    varies=("symbols",),
)
LACKING_COPY = Kind("lacking-copy", _LACKED, varies=("symbols", "found_by"))
WRONG_COPY = Kind(
    "wrong-copy",
    _LACKED,
    "{better} would work: put it first, or remove the other.",
    "{swap:swap}",
    varies=("symbols",),
)
PRELOADED = Kind(
    "preloaded",
    _LACKED,
    user_fix="Take {copy} out of {found_by}[; {better} would work].",
    varies=("symbols",),
)
NOT_LINKED = Kind(
    "not-linked",
    _IMPORTS + "defined only by a library that it does not link ({library})",
    "Link that library, unless it is always loaded first, with RTLD_GLOBAL.",
    "If it does not load, load that library first, with RTLD_GLOBAL or LD_PRELOAD.",
    varies=("symbols",),
)
PLUGIN = Kind(
    "plugin",
    _NOWHERE,
    "Link the library that has it. For a plugin, check it together with its program.",
    "If it is a plugin, check it together with its program.",
)
UNLINKED_BLAS = Kind(
    "unlinked-blas",
    _IMPORTS + "but links no BLAS or LAPACK",
    "Link a BLAS library, after the objects that call it, and add -Wl,-z,defs to notice this.",
    "Reinstall it from a build that links a BLAS. Until then, name one in LD_PRELOAD.",
    varies=("symbols",),
)
OTHER_PYTHON = Kind(
    "other-python",
    _IMPORTS + "not defined by {python}, so it was built for another release of Python",
    "Rebuild it with the headers of this Python.",
    "Reinstall it with this Python, so that it is built or chosen for this release.",
    varies=("symbols",),
)
NO_DEVICE_LINK = Kind(
    "no-device-link",
    _IMPORTS + "so its relocatable device code (-rdc=true) never went through a device link",
    "Link it with nvcc, or add the object that `nvcc -dlink` makes from its objects. In CMake, set "
    "CUDA_RESOLVE_DEVICE_SYMBOLS on the target.",
    _TELL_MAKERS,
    varies=("symbols",),
)
CXX_ABI = Kind(
    "cxx-abi",
    _IMPORTS + "as it was built with {abi:cxx_abi}, but {library}[ of {library_package}] was built "
    "with {library_abi:cxx_abi}",
    "Rebuild it with {library_abi:cxx_flag}, or use a build of that library with its ABI.",
    "Install a build of it with that library's ABI, or build it with {library_abi:cxx_flag}.",
    varies=("symbols",),
)
TWO_CXX_LIBRARIES = Kind(
    "two-cxx-libraries",
    "[links {source}][exports its static copy of {static}], and {other_user} in the same process "
    "[links {other_source}][exports a static {other_static}]; streams, locales and exceptions can "
    "break between two C++ libraries",
    "Build both against one shared C++ library, or hide a static copy with -Wl,--exclude-libs,ALL.",
    "Use builds of both that link the same shared C++ library, or run them in separate processes.",
    varies=("other_user",),
)
LOAD_ORDER = Kind(
    "load-order",
    "needs {symbols:symbols} of {library}, but if {loaded_first} is loaded first, {winner} wins "
    "and lacks that",
    user_fix="{better} would work: load {load_first} first, or set LD_PRELOAD to it.",
)


def check(context: Context) -> Facts:
    artifact = context.artifact
    processes = [process for process in artifact.processes if process.root.binary.is_linked]
    for process in processes:
        # MKL's layers lean on each other, and are no entry points.
        if blas.named(process.root.library_name) != "mkl":
            for missing in unbound_imports(process, artifact.symbols, is_whole_system(artifact)):
                yield from _by_cause(missing, process, context)
    for odd, usual in second_cxx_libraries(processes):
        yield TWO_CXX_LIBRARIES.warning(
            odd.user,
            source=odd.source,
            static=None if odd.source else odd.runtime,
            other_user=usual.user.path,
            other_source=usual.source,
            other_static=None if usual.source else usual.runtime,
        )
    for race in races(context.host) if context.host else ():
        if not race.lost_versions() and (lost := race.lost_symbols()):
            report = LOAD_ORDER.error if race.is_certain else LOAD_ORDER.warning
            yield report(race.user, symbols=lost, **race.evidence())


def _by_cause(missing: MissingSymbols, process: Process, context: Context) -> Facts:
    """Each cause takes the names that it explains, and leaves the others to the next."""
    user = missing.user
    for link, needs in unmet_versions(user.file, user.links) if missing.need.library else ():
        # A version that the library lacks altogether is for symbol-version to report.
        if missing.need in needs and link.file and link.file.binary.exports.versions:
            return
    for explain in (_no_device_link, _other_python, _wrong_copy, _cxx_abi, _unlinked_blas, _other):
        if missing.names and (fact := explain(missing, process, context)):
            yield fact
            explained = set(fact.evidence["symbols"])
            missing = missing._replace(names=tuple(n for n in missing.names if n not in explained))


def _no_device_link(missing: MissingSymbols, process: Process, context: Context) -> Fact | None:
    names = list(filter(is_device_link_symbol, missing.names))
    if not names or missing.defined_by:
        return None
    return NO_DEVICE_LINK.error(missing.user.file, symbols=names)


def _other_python(missing: MissingSymbols, process: Process, context: Context) -> Fact | None:
    names = [name for name in missing.names if name.startswith(PYTHON_PREFIXES)]
    is_a_librarys = any(
        not file.name.startswith(("python", "libpython")) for file in missing.defined_by
    )
    if not (names and process.interpreter) or is_a_librarys or has_unseen_library(process):
        return None
    return OTHER_PYTHON.error(missing.user.file, symbols=names, python=process.interpreter.path)


def _wrong_copy(missing: MissingSymbols, process: Process, context: Context) -> Fact | None:
    """Another copy of a library in the process defines the names."""
    names = {name for file in missing.defined_by for name in (file.library_name, file.name)}
    for user in (missing.user, *process.loaded) if names else ():
        for link in user.links:
            if link.file and link.name in names:
                return _lacked_by(link, user, missing, process, context)
    return None


def _lacked_by(
    link: Link, user: Loaded, missing: MissingSymbols, process: Process, context: Context
) -> Fact:
    copy = winner(link, user, process, context.artifact, missing.defined_by.__contains__)
    kind = PRELOADED if copy.is_preloaded else WRONG_COPY if copy.swap else LACKING_COPY
    outcome: Outcome = "error" if copy.is_certain else "warning"
    return kind.fact(outcome, missing.user.file, symbols=missing.names, **copy.evidence())


def _cxx_abi(missing: MissingSymbols, process: Process, context: Context) -> Fact | None:
    names = tuple(name for name in missing.names if name.startswith("_Z"))
    if not names or is_system_library(missing.need.library):
        return None
    user = missing.user.file
    mismatch = cxx.proven_mismatch(names, [file for file in process.files if file is not user])
    if not (mismatch or missing.defined_by or has_unseen_library(process)):
        mismatch = cxx.likely_mismatch(names, likely_sources(missing.user, names))
    if not mismatch:
        return None
    return CXX_ABI.error(
        user,
        symbols=mismatch.names,
        abi=mismatch.user_abi,
        library=mismatch.library.path,
        library_package=package_of(mismatch.library),
        library_abi=mismatch.library_abi,
    )


def _unlinked_blas(missing: MissingSymbols, process: Process, context: Context) -> Fact | None:
    if missing.need.library or has_unseen_library(process) or _is_for_a_program(missing):
        return None
    calls = set(missing.names).intersection(blas.calls(missing.user.file))
    if not calls or any(map(blas.held_in, process.files)):
        return None
    names = [name for name in missing.names if name in calls or _ROUTINE.fullmatch(name)]
    # A plain library may leave the choice of a BLAS to its program, as GSL does.
    is_sure = process.root.binary.kind == "program" or is_python_extension(process.root)
    return UNLINKED_BLAS.fact("error" if is_sure else "warning", missing.user.file, symbols=names)


def _other(missing: MissingSymbols, process: Process, context: Context) -> Fact | None:
    user, names = missing.user.file, missing.names
    for link in missing.user.links:
        if link.file and link.name == missing.need.library:
            return _lacked_by(link, missing.user, missing, process, context)
    if has_unseen_library(process):
        return None
    links, is_program = own_links(missing.user), process.root.binary.kind == "program"
    if is_program and (missing.defined_by or not links or lacks_a_whole_api(user, names)):
        return UNDEFINED.error(user, symbols=names)
    if _is_for_a_program(missing):
        return None
    if definers := possible_definers(missing, process, context.artifact.python):
        return NOT_LINKED.warning(user, symbols=names, library=min(file.path for file in definers))
    are_reached = all(link.found_by.kind != "shipped-elsewhere" for link in links)
    if lacks_a_whole_api(user, names) or not (are_reached or is_program):
        if are_reached and is_imported_unaided(process, context.artifact):
            return UNDEFINED.error(user, symbols=names)
        return PLUGIN.warning(user, symbols=names)
    if links:
        sources = likely_sources(missing.user, names)
        others = [file for file in sources if file.owner and file.owner is not user.owner]
        return OTHER_RELEASE.error(
            user,
            symbols=names,
            libraries=[file.path for file in sources],
            packages=list(dict.fromkeys(map(package_of, others))),
        )
    if process.interpreter and is_python_extension(process.root):
        return UNDEFINED.error(user, symbols=names)
    return PLUGIN.warning(user, symbols=names)


def _is_for_a_program(missing: MissingSymbols) -> bool:
    """Whether a checked program exports the names to its plugins."""
    return any(file.binary.kind == "program" for file in missing.defined_by)


_NAME = (
    r"[\"'`]?(?P<symbol>(?:(?:vtable|typeinfo|VTT) for |operator |void )?[\w$@.]*\w"
    r"(?:(?:::|[(<\[])[^\"'`\n]{0,900})?)"
)
"""A symbol as the loader and the linkers print it, mangled or not."""

_SYMPTOMS = (
    Symptom(
        rf"[Uu]ndefined symbol: {_NAME}",
        "No loaded library defines the symbol. Either the file was linked without the library "
        "that has it, or another release of that library was loaded.",
        "libuse.so: undefined symbol: helper_v2",
    ),
    Symptom(
        rf"[Uu]ndefined reference to (?:symbol )?{_NAME}",
        "No input of the link defines the symbol. Its library is missing from the link line, "
        "stands before the file that needs it, or is of another release than the headers.",
        "main.o: undefined reference to `helper_v2'",
        "Add the library after the files that use it.",
    ),
    Symptom(
        r"symbol (?P<symbol>\w+),? version \S+ not defined in file",
        "The library that was loaded is older than the one that the file was linked to.",
        "symbol helper version HELP_2 not defined in file libhelp.so.1 with link time reference",
    ),
)

RULE = Rule(
    id="unresolved-symbol",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="A symbol that the loader would not find, with its cause",
    explanation="Two copies of a library can share a name and differ in their symbols, and the "
    "first on the search path wins. The rule also knows a file that was built for another release "
    "of a library or of Python, or for another C++ ABI; calls of a BLAS that is not linked; and "
    "relocatable device code with no device link. Two C++ libraries in one process are a warning, "
    "since their symbols mix. Symbols that an external library, an unknown Python or a checked "
    "program could supply are not reported.",
    builder_fix="Use the release of the library that the file was linked against.",
    user_fix="Install the release of the library that the file was built against.",
    check=check,
    reads_target=False,
    symptoms=_SYMPTOMS,
)
