"""One package that pip or conda has installed, as its record describes it."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from buildcfg.sources.installed import Place

# Most files of an environment are sources and data, which seldom need an owner.
_MAY_BE_CODE = re.compile(
    r"(?!include/|share/(terminfo|zoneinfo|doc|man)/|lib/terminfo/)"
    r"(.*(\.so|bin/|libexec/|\.[ao]$)|(.*/)?[^/.]+(\.(node|bin|exe|out|fatbin|cubin|ptx|[\d.]+))?$)"
)


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(eq=False)
class Distribution:
    """One installed package. Its paths are absolute, and read from its record when first used."""

    kind: Literal["wheel", "conda"]
    record: str
    """Its `.dist-info` folder, or its file in `conda-meta`."""
    place: "Place"

    @cached_property
    def name(self) -> str:
        if self.kind == "conda":
            return self._label.rsplit("-", 2)[0]
        return next(iter(self._headers("Name")), self._label.partition("-")[0])

    @cached_property
    def version(self) -> str:
        if self.kind == "conda":
            return self._label.rsplit("-", 2)[1]
        return next(iter(self._headers("Version")), self._label.partition("-")[2])

    @property
    def build(self) -> str:
        return self._label.rpartition("-")[2] if self.kind == "conda" else ""

    @property
    def installer(self) -> str:
        """The command that changes it."""
        if self.kind == "conda":
            return "conda"
        return "uv pip" if self.place.read(f"{self.record}/INSTALLER").strip() == "uv" else "pip"

    @cached_property
    def depends(self) -> tuple[str, ...]:
        """As the package spells them: `Requires-Dist` lines, or conda's match specifications."""
        return tuple(self._headers("Requires-Dist")) if self.kind == "wheel" else self._conda[0]

    @cached_property
    def binaries(self) -> list[str]:
        """The recorded files that may be libraries or programs, or links to them."""
        if self.kind == "conda":
            return self._conda[1]
        return [self._absolute(row[0]) for row in self._rows(may_be_code)]

    def files_ending(self, ending: str) -> list[str]:
        """Read anew each time, since all of a prefix's paths would take a third of the memory."""
        names: list[str] = []
        if self.kind == "wheel":
            names = [row[0] for row in self._rows(lambda name: name.endswith(ending))]
        elif f'{ending}"' in (text := self.place.read(self.record)):
            # `binaries` reports a record that is damaged.
            with suppress(ValueError):
                names = _conda_list(text, "files")
        return [self._absolute(name) for name in names if name.endswith(ending)]

    def recorded_content(self, path: str) -> tuple[str, int] | None:
        """The hash and size that a wheel records for one of its files."""
        rows = self._rows(may_be_code) if self.kind == "wheel" else ()
        for name, digest, size in rows:
            if self._absolute(name) == path and size.isdecimal():
                return digest, int(size)
        return None

    def is_superseded(self, path: str) -> bool:
        """Whether pip has replaced the Python part of this conda package, and this path with it."""
        return self.kind == "conda" and "/site-packages/" in path and self._lost_its_metadata

    @cached_property
    def _lost_its_metadata(self) -> bool:
        records = [path for path in self.binaries if path.endswith(".dist-info/METADATA")]
        return bool(records) and not any(map(self.place.tree.resolve, records))

    @property
    def _label(self) -> str:
        return posixpath.splitext(posixpath.basename(self.record))[0]

    def _absolute(self, name: str) -> str:
        path = name if name.startswith("/") else f"{self.place.folder}/{name}"
        return posixpath.normpath(path) if "./" in name else path

    @cached_property
    def _metadata(self) -> str:
        name = "METADATA" if self.record.endswith(".dist-info") else "PKG-INFO"
        return self.place.read(f"{self.record}/{name}").replace("\r", "").partition("\n\n")[0]

    def _headers(self, name: str) -> list[str]:
        return re.findall(rf"(?im)^{name}:[ \t]*(.*\S)", self._metadata)

    def _rows(self, is_wanted: Callable[[str], bool]) -> Iterator[list[str]]:
        """Name, hash and size. Only the wanted lines are decoded."""
        import csv

        lines = self.place.read(f"{self.record}/RECORD").splitlines()
        try:
            for row in csv.reader(
                x for x in lines if x[:1] == '"' or is_wanted(x.partition(",")[0])
            ):
                if row and is_wanted(row[0]):
                    yield [*row, "", ""][:3]
        except csv.Error as error:
            self.place.problems[f"{self.record}/RECORD"] = str(error)

    @cached_property
    def _conda(self) -> tuple[tuple[str, ...], list[str]]:
        text = self.place.read(self.record)
        try:
            depends, files = _conda_list(text, "depends"), _conda_list(text, "files")
        except ValueError:
            self.place.problems[self.record] = "it is not the JSON that conda writes"
            return (), []
        binaries = [self._absolute(name) for name in files if may_be_code(name)]
        return tuple(depends), binaries


def may_be_code(name: str) -> bool:
    return not name.endswith((".py", ".pyc", ".h")) and bool(_MAY_BE_CODE.match(name))


def _conda_list(text: str, key: str) -> list[str]:
    """One list of a conda record. The rest is five times as large, and is not decoded."""
    start = re.search(rf'"{key}"\s*:\s*', text)
    items = json.JSONDecoder().raw_decode(text, start.end())[0] if start else []
    if not (isinstance(items, list) and text[-99:].rstrip().endswith("}")):
        raise ValueError(key)
    return [str(item) for item in items]
