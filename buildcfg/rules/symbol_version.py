from functools import cache

from buildcfg.facts.libraries import GLIBC_ABI_VERSIONS, GLIBC_LIBRARIES, runtime_versions_beside
from buildcfg.facts.tables import Version, dotted
from buildcfg.loader import File, Link, Loaded, Process, unmet_versions
from buildcfg.needs.copies import winner
from buildcfg.needs.host import Host
from buildcfg.needs.mixed_copies import races
from buildcfg.needs.starting import is_whole_system, stray_libc
from buildcfg.needs.versions import VersionNeed, above, symbols_of, version_needs
from buildcfg.rules import (
    BUILDING,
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
    unset,
)

_NEEDS = "needs {version}[ (for {symbols:symbols})], above "
_OLDER_CXX = "Build against an older libstdc++, or link it statically."
_UNDEFINED = (
    "needs {versions} of {library}, which {copy}[ of {copy_package}] (found by {found_by}) does "
    "not define"
)
_UPGRADE = "[Upgrade {copy_package}, which installed that copy. Or else: ]"

GLIBC = Kind("glibc", _NEEDS + "glibc {floor}", varies=("version", "symbols"))
GLIBCXX = Kind("glibcxx", _NEEDS + "GLIBCXX_{floor}", _OLDER_CXX, varies=("version", "symbols"))
STOCK_RUNTIME = Kind(
    "stock-runtime",
    "needs {versions}, which the stock GCC runtime beside glibc {glibc} may lack",
    f"{_OLDER_CXX} Set system.glibcxx if the machines have a newer one.",
    varies=("versions",),
)
UNKNOWN = Kind(
    "unknown",
    "needs {version}, which no known glibc floor guarantees",
    "Look for it with `readelf -V` in the oldest libc.so.6 that must load the file.",
)
UNDEFINED = Kind(
    "undefined",
    _UNDEFINED,
    "Put the library that it was linked against first on the search path.",
    _UPGRADE + "Install a newer {library} where the loader finds it first, or use a build for the "
    "one that is here.",
    varies=("versions", "found_by"),
)
WRONG_COPY = Kind(
    "wrong-copy",
    _UNDEFINED,
    "{better} would work: put it first, or remove the other.",
    _UPGRADE + "{swap:swap}",
    varies=("versions",),
)
PRELOADED = Kind(
    "preloaded",
    _UNDEFINED,
    user_fix="Take {copy} out of {found_by}[; {better} would work].",
    varies=("versions",),
)
STRAY_LIBC = Kind(
    "stray-libc",
    "gets {copy} through {found_by}, but starts with the machine's loader, and the two crash "
    "unless they are of one build of glibc",
    "Leave libc.so.6 out, or ship its own loader too and link with -Wl,--dynamic-linker.",
    "Keep that libc.so.6 off the search path, and use a build for this machine's glibc.",
)
UNDEFINED_IN_GLIBC = Kind("undefined-in-glibc", _UNDEFINED, varies=("versions", "found_by"))
LOAD_ORDER = Kind(
    "load-order",
    "needs {versions} of {library}, but if {loaded_first} is loaded first, {winner} wins and "
    "lacks that",
    user_fix="{better} would work: load {load_first} first, or set LD_PRELOAD to it.",
)
OLD_HOST = Kind("old-host", "has glibc {glibc}, below the profile's {promised}")
NO_GLIBC = Kind("no-glibc", "no libc.so.6 was found, to hold against system.glibc")
MOUNTED = Kind(
    "mounted",
    _NEEDS + "this glibc {floor}",
    user_fix="It comes from the host: use a newer image, or keep the runtime from adding it (for "
    "Apptainer, the admin removes it from nvliblist.conf).",
)


def check(context: Context) -> Facts:
    yield from _undefined_by_their_library(context)
    # A machine's own libraries are found, so they have decided in place of a floor.
    if context.host:
        yield from _on_a_machine(context.host, context.profile.glibc)
    elif context.target.glibc or context.target.glibcxx:
        yield from _above_the_floors(context)
    else:
        yield unset("system.glibc")


def _above_the_floors(context: Context) -> Facts:
    glibc, glibcxx = context.target.glibc, context.target.glibcxx
    versions = context.artifact.needs.versions
    for kind, family, floor in ((GLIBC, "GLIBC", glibc), (GLIBCXX, "GLIBCXX", glibcxx)):
        if floor:
            unmet = {file: above(needs, family, floor) for file, needs in versions.items()}
            # The file that needs the most comes first, and so speaks for the others.
            for file in sorted(
                filter(unmet.get, unmet), key=lambda f: unmet[f][0].version, reverse=True
            ):
                yield kind.error(file, **_evidence(unmet[file], floor))
    for file, needs in versions.items() if glibc else ():
        yield from _unknown_glibc_versions(file)
        # conda brings its own libstdc++.
        if glibc and not glibcxx and not (file.package and file.package.kind == "conda"):
            stock = runtime_versions_beside(glibc, file.binary.machine)
            families = [family for family in stock if family != "GLIBC"]
            if newer := [n.name for f in families for n in above(needs, f, stock[f])[:1]]:
                yield STOCK_RUNTIME.warning(file, versions=newer, glibc=dotted(glibc))


def _on_a_machine(host: Host, promised: Version | None) -> Facts:
    for race in races(host):
        if lost := race.lost_versions():
            report = LOAD_ORDER.error if race.is_certain else LOAD_ORDER.warning
            yield report(race.user, versions=lost, **race.evidence())
    if not (glibc := host.machine.glibc):
        if promised:
            yield NO_GLIBC.undecided(MACHINE)
        return
    if promised and glibc < promised:
        yield OLD_HOST.error(MACHINE, glibc=dotted(glibc), promised=dotted(promised))
    for file, is_required in host.mounted_files.items():
        if newer := above(version_needs(file), "GLIBC", glibc):
            yield MOUNTED.fact(
                "error" if is_required else "warning", file, **_evidence(newer, glibc)
            )


def _evidence(needs: list[VersionNeed], floor: Version) -> dict[str, object]:
    return {"version": needs[0].name, "symbols": symbols_of(needs), "floor": dotted(floor)}


def _unknown_glibc_versions(file: File) -> Facts:
    is_glibcs = file.library_name in GLIBC_LIBRARIES or "/sysroot/" in file.location
    for need in () if is_glibcs else file.binary.imports:
        family, _, version = need.version.partition("_")
        is_known = version[:1].isdigit() or need.version in GLIBC_ABI_VERSIONS
        if family == "GLIBC" and not is_known and not need.weak:
            yield UNKNOWN.warning(file, version=need.version)


def _undefined_by_their_library(context: Context) -> Facts:
    unmet = cache(unmet_versions)
    for process in context.artifact.processes:
        for user in process.loaded:
            for link, needs in unmet(user.file, user.links):
                versions = sorted(need.version for need in needs)
                yield _undefined(versions, link, user, process, context)
        if stray := stray_libc(process):
            # Machines differ in their loaders, but one system may have the copy's own.
            is_one = is_whole_system(context.artifact) or context.target.is_one_machine
            report = STRAY_LIBC.error if context.target.glibc and not is_one else STRAY_LIBC.warning
            yield report(process.root, copy=stray[0].path, found_by=stray[1])


def _undefined(
    versions: list[str], link: Link, user: Loaded, process: Process, context: Context
) -> Fact:
    def would_work(copy: File) -> bool:
        return copy.binary.exports.version_names.issuperset(versions)

    won = winner(link, user, process, context.artifact, would_work)
    if won.is_preloaded:
        kind = PRELOADED
    elif link.name in GLIBC_LIBRARIES and not won.swap:
        kind = UNDEFINED_IN_GLIBC
    else:
        kind = WRONG_COPY if won.swap else UNDEFINED
    # With no versions at all in the library, glibc warns or aborts, by its release.
    is_sure = won.copy.binary.exports.versions and won.is_certain
    outcome: Outcome = "error" if is_sure else "warning"
    return kind.fact(outcome, user.file, versions=versions, **won.evidence())


RULE = Rule(
    id="symbol-version",
    stages=BUILDING | RUNNING,
    harm=Harm.STOPS_LOADING,
    summary="A glibc, libstdc++ or other symbol version above the floor",
    explanation="A file needs the symbol versions of the system that built it, and does not load "
    "where one is absent. Dependencies count too. libstdc++ is held to system.glibcxx; with only "
    "system.glibc set, a need beyond what such systems ship is a warning. A library that is "
    "found must define every version asked of it.",
    builder_fix="Build on a system or sysroot with the oldest glibc to be supported.",
    user_fix="Use a build for an older system, or a newer container image.",
    check=check,
    symptoms=(
        Symptom(
            r"version [`'\"]?(?P<version>[A-Z]+_[\w.]+)[`'\"]? not found",
            "The file was built against a newer library than the copy that was loaded.",
            "ImportError: /lib64/libc.so.6: version `GLIBC_2.34' not found",
        ),
    ),
)
