"""What the tables say of the symbols, libraries and versions that an error line names."""

from collections.abc import Iterator

from buildcfg.facts.containers import origin_of
from buildcfg.facts.cxx import ABI_PHRASES, demangle, is_device_link_symbol, string_abi
from buildcfg.facts.drivers import DriverRange, general_release
from buildcfg.facts.gpus import gpu_label, gpus
from buildcfg.facts.libraries import GLIBC_ABI_VERSIONS, driver_library
from buildcfg.facts.linkers import input_features
from buildcfg.facts.symbols import drivers_exporting, library_of
from buildcfg.facts.tables import dotted
from buildcfg.facts.toolkits import release_span, releases_with_library, runtime_floor, toolkits
from buildcfg.logs.symptoms import Names
from buildcfg.logs.undefined import cause_of

_LONGEST_SHOWN = 300


def facts_of(names: Names) -> Iterator[str]:
    for group, name in names:
        yield from _READERS[group](name)


def likelihood(names: Names) -> int:
    """How sure it is that no line end cut these names short, or joined another word to them."""
    named = dict(names)
    symbol = named.get("symbol", "")
    if symbol and (drivers_exporting(symbol) is not None or demangle(symbol) != symbol):
        return 1 + len(symbol)
    if is_device_link_symbol(symbol):
        return 2
    if "sm" in named:
        return int(named["sm"]) in gpus()
    return cause_of(symbol) is not None


def is_telling_symbol(name: str) -> bool:
    """Whether the name alone says something about why it would be undefined."""
    return likelihood((("symbol", name),)) > 0


def _symbol(name: str) -> Iterator[str]:
    if (spelled := demangle(name)) != name:
        cut = "..." if len(spelled) > _LONGEST_SHOWN else "."
        yield f"In C++ the symbol is {spelled[:_LONGEST_SHOWN]}{cut}"
    if abi := string_abi(spelled):
        yield f"The file that needs it was built for {ABI_PHRASES[abi]}."
    if version := name.partition("@")[2]:
        yield from _version(version.lstrip("@"))
    elif library_of(name) and not name.startswith("cuFile"):
        yield _in_drivers(name)


def _in_drivers(name: str) -> str:
    drivers = drivers_exporting(name)
    if drivers is None:
        return f"{name} is unknown to buildcfg's tables, and probably newer than they are."
    if not drivers:
        return f"{name} is in no driver that the tables know."
    first = general_release(drivers.oldest)
    gaps = DriverRange.between(drivers.oldest) - drivers
    since = f"arrived in driver {first}" if first.branch else "is in every known driver"
    return f"{name} {since}" + (f", and is absent from {gaps}." if gaps else ".")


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
