"""The packages that pip and conda have installed, and which of them owns a file."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.read import open_blob
from buildcfg.sources.distribution import Distribution, canonical, may_be_code

__all__ = ["Distribution", "Installed", "Place", "canonical", "read_bytes"]

SITE_FOLDERS = ("site-packages", "dist-packages")

_MAX_BYTES = 32 << 20


class Tree(Protocol):
    """A machine's or an image's files, by absolute path."""

    def resolve(self, path: str) -> str | None: ...
    def on_disk(self, path: str) -> str: ...
    def names_in(self, folder: str) -> list[str]: ...


def read_bytes(tree: Tree, path: str) -> bytes:
    """Empty for a file that is not there. Raises Corrupt."""
    if not (real := tree.resolve(path)):
        return b""
    with open_blob(tree.on_disk(real)) as file:
        if file.size > _MAX_BYTES:
            raise Corrupt("it is past the limit of 32 MiB")
        return file.peek(0, file.size)


@dataclass(eq=False)
class Place:
    """A folder that packages are installed into: a conda prefix, or a `site-packages`."""

    tree: Tree
    installed: "Installed"
    folder: str
    kind: Literal["wheel", "conda"]
    conda: "Place | None" = None
    """The conda prefix that a `site-packages` lies in."""
    problems: dict[str, str] = field(default_factory=dict)
    """The records that could not be read, each with the reason."""
    _by_ending: dict[str, dict[str, list[Distribution]]] = field(default_factory=dict)

    def read(self, path: str) -> str:
        try:
            return read_bytes(self.tree, path).decode("utf-8", "surrogateescape")
        except Corrupt as error:
            self.problems[path] = str(error)
            return ""

    @cached_property
    def packages(self) -> list[Distribution]:
        if self.kind == "conda":
            folder, pattern = f"{self.folder}/conda-meta", r"[^.].*-.+-.+\.json"
        else:
            folder, pattern = self.folder, r"[^.~].*\.(dist|egg)-info"
        names = (name for name in self.tree.names_in(folder) if re.fullmatch(pattern, name))
        return [Distribution(self.kind, f"{folder}/{name}", self) for name in names]

    @cached_property
    def by_name(self) -> dict[str, Distribution]:
        packages = (package for place in reversed(self.visible) for package in place.packages)
        return {canonical(package.name): package for package in packages}

    @cached_property
    def visible(self) -> list["Place"]:
        """The places that its packages import from, in Python's order."""
        if self.kind == "conda":
            return [self]
        folders = [*self.installed.python_path, self.folder]
        sees_system = re.search(r"(?im)^include-system-site-packages *= *true", self._venv_settings)
        if self.home and sees_system:
            for base in (f"{self.home}/..", f"{self.home}/../local"):
                folders += [f"{base}/lib/python{self.python}/{site}" for site in SITE_FOLDERS]
        real = [folder for folder in map(self.tree.resolve, folders) if folder]
        above = (place for each in real for place in self.installed.places_above(f"{each}/"))
        return list(dict.fromkeys(place for place in above if place.folder in real)) or [self]

    @property
    def home(self) -> str | None:
        """The folder of the Python that made a venv."""
        return next(iter(re.findall(r"(?m)^home *= *(/.*\S)", self._venv_settings)), None)

    @cached_property
    def _venv_settings(self) -> str:
        return self.read(f"{self.prefix}/pyvenv.cfg") if self.prefix else ""

    @cached_property
    def owners(self) -> dict[str, list[Distribution]]:
        """Each recorded binary, with every package that claims it."""
        return self._index(lambda package: package.binaries)

    def claims_on(self, path: str) -> list[Distribution]:
        """A binary may have any name, as Octave's `.oct` modules show."""
        name = path.removeprefix(f"{self.folder}/")
        if path in self.owners or may_be_code(name):
            return self.owners.get(path, [])
        ending = posixpath.splitext(name)[1] or posixpath.basename(name)
        if ending not in self._by_ending:
            self._by_ending[ending] = self._index(lambda package: package.files_ending(ending))
        return self._by_ending[ending].get(path, [])

    def _index(self, paths: Callable[[Distribution], list[str]]) -> dict[str, list[Distribution]]:
        owners: dict[str, list[Distribution]] = {}
        for package in self.packages:
            if self.installer_of(package) is package:
                for path in paths(package):
                    owners.setdefault(path, []).append(package)
        return owners

    def installer_of(self, package: Distribution) -> Distribution:
        """The conda package that brought this `.dist-info`, or else the package itself."""
        claims = self.conda.owners.get(f"{package.record}/METADATA") if self.conda else None
        return claims[0] if claims else package

    @property
    def prefix(self) -> str | None:
        """The folder that holds `bin` and `lib`."""
        if self.kind == "conda":
            return self.folder
        match = re.fullmatch(r"(.*)/lib(64)?/python[^/]*/[^/]+", self.folder)
        return match[1] if match else None

    @property
    def python(self) -> str | None:
        """The version of Python that a `site-packages` is for, as its path shows it."""
        match = re.search(r"/python(3\.\d+)t?/[^/]+$", self.folder)
        return match[1] if match else None

    @cached_property
    def is_environment(self) -> bool:
        """Whether an installer filled it, as against a wheel that was only unpacked."""
        if self.kind == "conda" or self.folder.endswith(SITE_FOLDERS):
            return True
        return any(self.tree.resolve(f"{package.record}/INSTALLER") for package in self.packages)


class Installed:
    """Finds the places above a file, so that one file of an environment can be named alone."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.python_path: tuple[str, ...] = ()
        self._above: dict[str, tuple[Place, ...]] = {}
        self._owners: dict[str, Distribution | None] = {}
        self.places: dict[tuple[str, str], Place] = {}
        """Those met so far, by kind and folder."""

    def owner_of(self, real: str) -> Distribution | None:
        """`real` has no links in it. Of two owners, this is the one whose file is there."""
        if real not in self._owners:
            claims = self.claims_on(real)
            found = (
                self._last_to_write(real, claims) if len(claims) > 1 else next(iter(claims), None)
            )
            self._owners[real] = found
        return self._owners[real]

    def claims_on(self, real: str) -> list[Distribution]:
        claims = (each for place in self.places_above(real) for each in place.claims_on(real))
        return [each for each in dict.fromkeys(claims) if not each.is_superseded(real)]

    def places_above(self, path: str) -> tuple[Place, ...]:
        """The places whose packages may own this path, the nearest first."""
        folder = path.rpartition("/")[0]
        if folder not in self._above:
            outer = self.places_above(folder) if folder else ()
            self._above[folder] = (*self._places_at(folder, outer), *outer)
        return self._above[folder]

    def _places_at(self, folder: str, outer: tuple[Place, ...]) -> Iterator[Place]:
        names = self._tree.names_in(folder) if folder else []
        conda = next((place for place in outer if place.kind == "conda"), None)
        if folder.endswith(SITE_FOLDERS) or any(name.endswith(".dist-info") for name in names):
            yield self._place(folder, "wheel", conda)
        if "conda-meta" in names:
            conda = self._place(folder, "conda", None)
            yield conda
        # Wheels such as MKL's put libraries and programs into the prefix. The system's has none.
        for lib in {"lib", "lib64"}.intersection(names) if folder != "/usr" else ():
            for python in self._tree.names_in(f"{folder}/{lib}"):
                for site in SITE_FOLDERS if python.startswith("python3") else ():
                    if real := self._tree.resolve(f"{folder}/{lib}/{python}/{site}"):
                        yield self._place(real, "wheel", conda)

    def _place(self, folder: str, kind: Literal["wheel", "conda"], conda: Place | None) -> Place:
        return self.places.setdefault((kind, folder), Place(self._tree, self, folder, kind, conda))

    def _last_to_write(self, real: str, claims: list[Distribution]) -> Distribution:
        import base64
        import hashlib

        contents = {each: each.recorded_content(real) or ("", -1) for each in claims}
        with suppress(Corrupt), open_blob(self._tree.on_disk(real)) as file:
            fitting = [each for each in claims if contents[each][1] == file.size]
            if len({contents[each] for each in fitting}) > 1:
                sha256 = hashlib.sha256()
                for chunk in file.chunks(0):
                    sha256.update(chunk)
                digest = base64.urlsafe_b64encode(sha256.digest()).decode().rstrip("=")
                fitting = [each for each in fitting if contents[each][0] == f"sha256={digest}"]
            claims = fitting or [each for each in claims if each.kind == "conda"] or claims
        return claims[0]
