from collections import defaultdict

from buildcfg.facts.drivers import Driver, DriverRange, general_release
from buildcfg.facts.symbols import LIBCUDA, NVML, drivers_exporting, library_of
from buildcfg.loader import File
from buildcfg.needs.host import Host
from buildcfg.needs.model import ImportNeed
from buildcfg.rules import (
    BUILDING,
    HIDDEN_CONTENT,
    RUNNING,
    Context,
    Fact,
    Facts,
    Harm,
    Kind,
    Rule,
    Symptom,
    unset,
)
from buildcfg.vendors.cuda import is_driver_copy

_REMEDY = "{remedy:raise_floor}", "{remedy:get_newer_driver}"
_IMPORTS = "does not load on driver {driver}: imports {symbols}"
_WINNER = "not defined by {copy}, the copy that wins through {found_by}"
TOO_NEW = Kind(
    "too-new", _IMPORTS + " (new in driver {needs_driver})[, " + _WINNER + "]", *_REMEDY, (), True
)
DROPPED = Kind("dropped", _IMPORTS + " (absent from driver {gap})", *_REMEDY, blames_driver=True)
IN_NO_DRIVER = Kind("in-no-driver", _IMPORTS + " (in no driver)", "Stop calling it.")
NOT_EXPORTED = Kind(
    "not-exported", "imports {symbols}[ (new in driver {needs_driver})], " + _WINNER
)
_UPGRADE = "Upgrade buildcfg, or look for it with `nm -D` in the oldest driver's library."
UNKNOWN = Kind(
    "unknown",
    "imports {symbols}, unknown to buildcfg's tables and probably newer",
    _UPGRADE,
    _UPGRADE,
)


def check(context: Context) -> Facts:
    if context.host and not context.host.lacks_driver:
        yield from _against_exports(context.host)
    elif drivers := context.target.drivers:
        yield from _against_tables(context, drivers)
    else:
        yield unset("cuda.driver")


def _against_tables(context: Context, drivers: DriverRange) -> Facts:
    unmet: dict[File, list[ImportNeed]] = defaultdict(list)
    for need in context.artifact.needs.drivers:
        if isinstance(need, ImportNeed) and not need.drivers:
            yield IN_NO_DRIVER.error(need.file, driver=drivers.oldest, symbols=need.symbols)
        elif isinstance(need, ImportNeed) and drivers - need.drivers:
            unmet[need.file].append(need)
    for file, needs in unmet.items():
        yield _unmet(file, [symbol for need in needs for symbol in need.symbols], drivers)
    for file, cuda in context.artifact.cuda.items():
        if file.binary.hidden_content and not file.binary.is_linked:
            yield HIDDEN_CONTENT.undecided(file, reason=file.binary.hidden_content)
        unknown = [name for name in cuda.driver_imports if drivers_exporting(name) is None]
        if unknown and not is_driver_copy(file):
            yield UNKNOWN.warning(file, symbols=unknown)


def _against_exports(host: Host) -> Facts:
    """On a machine the real exports decide, and the tables only say when a symbol arrived."""
    drivers = host.target.drivers
    for process in host.processes:
        links = {link.name: link for each in reversed(process.loaded) for link in each.links}
        for missing in host.artifact.symbols.missing(process):
            for link in filter(None, map(links.get, (LIBCUDA, NVML))):
                names = sorted(name for name in missing.names if library_of(name) == link.name)
                known = [exporting for name in names if (exporting := drivers_exporting(name))]
                # A name unknown to the tables may belong to a library that was not found.
                if not link.file or not (known or (names and not process.not_found)):
                    continue
                winner = {"copy": link.file.path, "found_by": link.found_by}
                if drivers and any(drivers - exporting for exporting in known):
                    yield _unmet(missing.user.file, names, drivers, **winner)
                else:
                    floors = [general_release(each.oldest) for each in known if each.oldest.branch]
                    floor = max(floors, default=None)
                    yield NOT_EXPORTED.error(
                        missing.user.file, symbols=names, needs_driver=floor, **winner
                    )


def _unmet(file: File, symbols: list[str], drivers: DriverRange, **winner: object) -> Fact:
    working = DriverRange.between(Driver(0))
    exporting = {name: drivers_exporting(name) or working for name in symbols}
    for each in exporting.values():
        working &= each
    failing = drivers - working
    evidence = {
        "driver": general_release(failing.oldest),
        "symbols": sorted(symbols, key=lambda name: exporting[name].oldest, reverse=True),
        "drivers": working,
        "rebuild": "lazy",
    }
    if working and failing.oldest < working.oldest:
        return TOO_NEW.error(
            file, needs_driver=general_release(working.oldest), **evidence, **winner
        )
    return DROPPED.error(file, gap=failing, **evidence, **winner)


RULE = Rule(
    id="driver-symbol",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="A strong nvml* or cu* import that a driver in range lacks",
    explanation="The loader must find every imported name in the installed driver, and Python "
    "resolves them all at import, called or not. Headers rename calls to versioned names such as "
    "_v2, so a new toolkit raises the floor with no change to the source. A few symbols vanish "
    "from one driver and return in the next, so every driver in the range is checked.",
    builder_fix="Raise the driver floor, or build with cuda.nvml = lazy or cuda.driverless = true.",
    user_fix="Use a build for an older driver, or ask the admin for a newer one.",
    check=check,
    symptoms=(
        Symptom(
            r"undefined symbol: (?P<symbol>(?:nvml|cu)[A-Z]\w+)",
            "The installed driver is older than the headers that the file was built with.",
            "OSError: libmxnet.so: undefined symbol: nvmlDeviceGetComputeRunningProcesses_v2",
        ),
    ),
)
