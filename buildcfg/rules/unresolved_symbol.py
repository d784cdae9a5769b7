from collections.abc import Iterator
from typing import TYPE_CHECKING

from buildcfg.elf.records import UNVERSIONED
from buildcfg.facts.libraries import (
    is_system_library,
    is_system_symbol,
)
from buildcfg.facts.numerics import blas_named, openmp_named
from buildcfg.facts.symbols import LIBCUDA, NVML, library_of
from buildcfg.findings import Finding
from buildcfg.loader import File, Link, MissingSymbols, Process
from buildcfg.loader.process import UNREACHABLE
from buildcfg.profile import Profile
from buildcfg.requirements import Subject
from buildcfg.rules._mixed_copies import load_order_findings
from buildcfg.rules._rule import Outcomes, Rule, Symptom, some

if TYPE_CHECKING:
    from buildcfg.requirements.site import Site

_FEW = 8
_INTERPRETER = ("Py", "_Py")
_OPENMP = ("GOMP_", "GOACC_", "omp_", "ompc_", "kmp", "__kmp", "acc_")


def check(subject: Subject, profile: Profile) -> Outcomes:
    is_machine = subject.loader.environment.is_machine
    for process in subject.processes:
        # MKL's layers lean on each other, and are no entry points.
        if not process.root.binary.is_linked or blas_named(process.root.library_name) == "mkl":
            continue
        unknown_library = any(not _is_well_known(name) for name in process.not_found)
        has_openmp = any(map(openmp_named, process.not_found))
        for missing in subject.symbols.missing(process):
            if (
                unknown_library
                and not missing.need.library
                and not _has_a_better_copy(missing, process)
            ):
                continue
            names = [
                name
                for name in missing.names
                if missing.need.library
                or not (
                    (name.startswith(_INTERPRETER) and process.root.binary.kind == "library")
                    or (has_openmp and name.startswith(_OPENMP))
                    or _links_name(process, library_of(name))
                    or (is_system_symbol(name) and not (is_machine and _is_program(process)))
                )
            ]
            if names:
                yield from _finding(missing, names, process)


def check_host(site: "Site", profile: Profile) -> Outcomes:
    return load_order_findings(site, RULE, for_versions=False)


def _is_well_known(name: str) -> bool:
    """An external library whose symbols can be told by their names."""
    return is_system_library(name) or bool(openmp_named(name)) or name in (LIBCUDA, NVML)


def _is_program(process: Process) -> bool:
    return process.root.binary.kind == "program"


def _has_a_better_copy(missing: MissingSymbols, process: Process) -> bool:
    loaded = {file.library_name for file in process.files}
    return any(file.library_name in loaded for file in missing.defined_by)


def _links_name(process: Process, name: str | None) -> bool:
    return any(link.name == name for each in process.loaded for link in each.links)


def _finding(missing: MissingSymbols, names: list[str], process: Process) -> Iterator[Finding]:
    user = missing.user
    lacks = f"imports {some(sorted(names))}"
    own_links = [link for link in user.links if link.file and not _is_well_known(link.name)]
    for link in [link for each in process.loaded for link in each.links if link.file]:
        better = sorted(f.path for f in missing.defined_by if link.name in (f.library_name, f.name))
        if better or link.name == missing.need.library:
            yield from _lacked_by(link, missing, lacks, better)
            return
    if _is_program(process):
        yield RULE.error(user.file.path, f"{lacks}, which nothing loaded with it defines")
    elif missing.defined_by:
        if not any(file.binary.kind == "program" for file in missing.defined_by):
            definer = min(file.path for file in missing.defined_by)
            yield RULE.warning(
                user.file.path,
                f"{lacks}, defined only by a library that it does not link ({definer})",
                "Link that library, unless it is always loaded first, with RTLD_GLOBAL.",
            )
    elif (
        own_links
        and all(link.how != UNREACHABLE for link in own_links)
        and not _is_plugin(user.file, names)
    ):
        libraries = some(link.file.path for link in own_links if link.file)
        yield RULE.error(user.file.path, f"{lacks}, not defined by {libraries} or any other file")
    else:
        yield RULE.warning(
            user.file.path,
            f"{lacks}, which nothing loaded with it defines",
            "Link the library that has it. For a plugin, check it together with its program.",
        )


def _is_plugin(file: File, missing: list[str]) -> bool:
    """A wrong release lacks a few symbols, or kin of those it has. A plugin lacks a whole API."""
    resolved = set(file.binary.imports.get(UNVERSIONED, ())).difference(missing)
    families = {name[:4] for name in resolved}
    return len(missing) > max(_FEW, 2 * sum(name[:4] in families for name in missing))


def _lacked_by(
    link: Link, missing: MissingSymbols, lacks: str, better: list[str]
) -> Iterator[Finding]:
    if not link.file:
        return
    defined = link.file.binary.exports.version_names
    # A version that is missing altogether is for symbol-version to report.
    if missing.need.version and defined and missing.need.version not in defined and not better:
        return
    report = RULE.warning if link.how == UNREACHABLE else RULE.error
    yield report(
        missing.user.file.path,
        f"{lacks}, not defined by {link.file.path}, the copy that wins through {link.how}",
        f"{better[0]} would work: put it first, or remove the other." if better else "",
    )


RULE = Rule(
    id="unresolved-symbol",
    summary="A symbol that the loader would not find, with the copy that won",
    explanation="Two copies of a library can share a name and differ in their symbols, and the "
    "first on the search path wins. Symbols that an external library, the Python interpreter or "
    "a checked program could supply are not reported.",
    cure="Use the release of the library that the file was linked against.",
    check=check,
    check_host=check_host,
    symptoms=(
        Symptom(
            r"undefined symbol: (?P<symbol>[\w.$]+)",
            "A library was found, but it is an older or newer copy than the file was linked to.",
            "libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent",
        ),
    ),
)
