from buildcfg.elf.records import UNVERSIONED
from buildcfg.facts.libraries import is_system_library, is_system_symbol
from buildcfg.facts.symbols import LIBCUDA, NVML, library_of
from buildcfg.loader import File, Link, MissingSymbols, Process
from buildcfg.needs.mixed_copies import races
from buildcfg.rules import BUILDING, RUNNING, Context, Facts, Harm, Kind, Rule, Symptom
from buildcfg.vendors import blas, openmp

_FEW = 8
_INTERPRETER = ("Py", "_Py")
_NOWHERE = "imports {symbols}, which nothing loaded with it defines"
_LACKED = "imports {symbols}, not defined by {copy}, the copy that wins through {found_by}"
_PUT_FIRST = "{better} would work: put it first, or remove the other."

UNDEFINED = Kind("undefined", _NOWHERE)
OTHER_RELEASE = Kind(
    "other-release", "imports {symbols}, not defined by {libraries} or any other file"
)
LACKING_COPY = Kind("lacking-copy", _LACKED)
WRONG_COPY = Kind("wrong-copy", _LACKED, _PUT_FIRST, _PUT_FIRST, varies=("symbols",))
NOT_LINKED = Kind(
    "not-linked",
    "imports {symbols}, defined only by a library that it does not link ({library})",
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
LOAD_ORDER = Kind(
    "load-order",
    "needs {symbols} of {library}, but if {loaded_first} is loaded first, {winner} wins and lacks "
    "that",
    user_fix="{better} would work: load {load_first} first, or set LD_PRELOAD to it.",
)


def check(context: Context) -> Facts:
    for process in context.artifact.processes:
        # MKL's layers lean on each other, and are no entry points.
        if process.root.binary.is_linked and blas.named(process.root.library_name) != "mkl":
            yield from _in_process(process, context)
    for race in races(context.host) if context.host else ():
        if not race.lost_versions() and (lost := race.lost_symbols()):
            report = LOAD_ORDER.error if race.is_certain else LOAD_ORDER.warning
            yield report(race.user, symbols=lost, **race.evidence())


def _in_process(process: Process, context: Context) -> Facts:
    is_program = process.root.binary.kind == "program"
    has_unknown_library = not all(map(_is_well_known, process.not_found))
    has_openmp = any(map(openmp.named, process.not_found))

    def comes_from_outside(name: str) -> bool:
        return (
            (name.startswith(_INTERPRETER) and not is_program)
            or (has_openmp and name.startswith(openmp.SYMBOL_PREFIXES))
            or _links_name(process, library_of(name))
            or (is_system_symbol(name) and not (context.host and is_program))
        )

    for missing in context.artifact.symbols.missing(process):
        names = sorted(missing.names)
        if not missing.need.library:
            if has_unknown_library and not _has_a_better_copy(missing, process):
                continue
            names = [name for name in names if not comes_from_outside(name)]
        if names:
            yield from _fact(missing, names, process)


def _is_well_known(name: str) -> bool:
    """An external library whose symbols can be told by their names."""
    return is_system_library(name) or bool(openmp.named(name)) or name in (LIBCUDA, NVML)


def _has_a_better_copy(missing: MissingSymbols, process: Process) -> bool:
    loaded = {file.library_name for file in process.files}
    return any(file.library_name in loaded for file in missing.defined_by)


def _links_name(process: Process, name: str | None) -> bool:
    return bool(name) and any(link.name == name for each in process.loaded for link in each.links)


def _fact(missing: MissingSymbols, names: list[str], process: Process) -> Facts:
    user = missing.user.file
    for link in [link for each in process.loaded for link in each.links if link.file]:
        better = sorted(f.path for f in missing.defined_by if link.name in (f.library_name, f.name))
        if better or link.name == missing.need.library:
            yield from _lacked_by(link, missing, names, better)
            return
    own_links = [link for link in missing.user.links if link.file and not _is_well_known(link.name)]
    are_reached = all(link.found_by.kind != "shipped-elsewhere" for link in own_links)
    if process.root.binary.kind == "program":
        yield UNDEFINED.error(user, symbols=names)
    elif missing.defined_by:
        if not any(file.binary.kind == "program" for file in missing.defined_by):
            definer = min(file.path for file in missing.defined_by)
            yield NOT_LINKED.warning(user, symbols=names, library=definer)
    elif own_links and are_reached and not _is_plugin(user, names):
        libraries = [link.file.path for link in own_links if link.file]
        yield OTHER_RELEASE.error(user, symbols=names, libraries=libraries)
    else:
        yield PLUGIN.warning(user, symbols=names)


def _is_plugin(file: File, missing: list[str]) -> bool:
    """A wrong release lacks a few symbols, or kin of those it has. A plugin lacks a whole API."""
    resolved = set(file.binary.imports.get(UNVERSIONED, ())).difference(missing)
    families = {name[:4] for name in resolved}
    return len(missing) > max(_FEW, 2 * sum(name[:4] in families for name in missing))


def _lacked_by(link: Link, missing: MissingSymbols, names: list[str], better: list[str]) -> Facts:
    if not link.file:
        return
    defined = link.file.binary.exports.version_names
    # A version that is missing altogether is for symbol-version to report.
    if missing.need.version and defined and missing.need.version not in defined and not better:
        return
    yield (WRONG_COPY if better else LACKING_COPY).fact(
        "warning" if link.found_by.kind == "shipped-elsewhere" else "error",
        missing.user.file,
        symbols=names,
        copy=link.file.path,
        found_by=link.found_by,
        better=better[0] if better else None,
    )


RULE = Rule(
    id="unresolved-symbol",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="A symbol that the loader would not find, with the copy that won",
    explanation="Two copies of a library can share a name and differ in their symbols, and the "
    "first on the search path wins. Symbols that an external library, the Python interpreter or "
    "a checked program could supply are not reported.",
    builder_fix="Use the release of the library that the file was linked against.",
    user_fix="Install the release of the library that the file was built against.",
    check=check,
    symptoms=(
        Symptom(
            r"undefined symbol: (?P<symbol>[\w.$]+)",
            "A library was found, but it is an older or newer copy than the file was linked to.",
            "libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent",
        ),
    ),
)
