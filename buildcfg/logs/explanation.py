"""A symptom that was seen, with what the tables say of the names in it."""

from collections.abc import Iterator
from typing import NamedTuple

from buildcfg.facts.containers import origin_of
from buildcfg.facts.drivers import DriverRange, general_release
from buildcfg.facts.gpus import gpu_label
from buildcfg.facts.libraries import GLIBC_ABI_VERSIONS, driver_library
from buildcfg.facts.linkers import input_features
from buildcfg.facts.symbols import drivers_exporting, library_of
from buildcfg.facts.tables import dotted
from buildcfg.facts.toolkits import release_span, releases_with_library, runtime_floor, toolkits
from buildcfg.logs.symptoms import Sighting
from buildcfg.rules import Rule


class Explanation(NamedTuple):
    rule: str
    line: str
    line_number: int
    cause: str
    facts: tuple[str, ...]
    """What the tables say of the symbols, libraries and versions that the lines name."""
    command: str
    """The one that settles it."""
    cure: str


def explanation_of(seen: Sighting) -> Explanation:
    facts = (
        fact for named in seen.names for group, name in named for fact in _READERS[group](name)
    )
    return Explanation(
        seen.rule.id,
        seen.line,
        seen.line_number,
        seen.symptom.cause,
        tuple(dict.fromkeys(facts)),
        seen.symptom.command or _usual_command(seen.rule),
        seen.symptom.fix or seen.rule.usual_fix,
    )


def _usual_command(rule: Rule) -> str:
    if rule.id.startswith("host-"):
        return "buildcfg doctor"
    if rule.id == "linker-input":
        return 'buildcfg verify --link-inputs --linker "$(command -v ld)" FILE'
    return (
        "buildcfg doctor PATH"
        if "running" in rule.stages
        else "buildcfg verify --profile NAME PATH"
    )


def _symbol(name: str) -> Iterator[str]:
    if not library_of(name):
        return
    drivers = drivers_exporting(name)
    if drivers is None:
        yield f"{name} is unknown to buildcfg's tables, and probably newer than they are."
    elif not drivers:
        yield f"{name} is in no driver that the tables know."
    else:
        first = general_release(drivers.oldest)
        gaps = DriverRange.between(drivers.oldest) - drivers
        since = f"arrived in driver {first}" if first.branch else "is in every known driver"
        yield f"{name} {since}" + (f", and is absent from {gaps}." if gaps else ".")


def _library(name: str) -> Iterator[str]:
    if library := driver_library(name):
        yield f"{name} is a part of the driver, and comes with {origin_of(library)}."
    elif releases := releases_with_library(name):
        floor = runtime_floor(releases[0])
        needs = f", which needs driver {floor} or newer" if floor else ""
        yield f"{name} belongs to CUDA {release_span(releases)}{needs}."


def _version(name: str) -> Iterator[str]:
    family, _, number = name.partition("_")
    if name in GLIBC_ABI_VERSIONS:
        yield f"{name} needs glibc {dotted(GLIBC_ABI_VERSIONS[name])} or newer."
    elif family == "GLIBC" and number[:1].isdigit():
        yield f"{name} needs glibc {number} or newer; no library path can stand in for that."
    elif family in ("GLIBCXX", "CXXABI"):
        yield f"{name} is libstdc++'s; an older copy may have been loaded ahead of the right one."


def _sm(number: str) -> Iterator[str]:
    able = [toolkit for toolkit in toolkits() if number in toolkit.targets]
    if able:
        last = "and newer" if able[-1] is toolkits()[-1] else f"to {able[-1]}"
        yield f"CUDA {able[0]} {last} can build for {gpu_label(int(number))}."
    else:
        yield f"No toolkit from CUDA {toolkits()[0]} to {toolkits()[-1]} builds for sm_{number}."


def _relocation(text: str) -> Iterator[str]:
    for name, feature in input_features().items():
        number = name.removeprefix("reloc-")
        if number != name and text.lower() in (number, str(int(number, 16))):
            yield f"On x86-64, {feature.description} needs GNU ld {dotted(feature.first_bfd)}."


_READERS = {
    "symbol": _symbol,
    "library": _library,
    "version": _version,
    "sm": _sm,
    "reloc": _relocation,
}
