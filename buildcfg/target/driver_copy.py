"""One copy of a driver library on a machine: its version, and whether it is cuda-compat's."""

import os
import posixpath
import re
from contextlib import suppress
from typing import NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.read import open_blob
from buildcfg.facts.drivers import Driver
from buildcfg.facts.libraries import stem
from buildcfg.loader import Candidate, File, FileTree, FoundBy
from buildcfg.target.machine import DRIVER_VERSION

_NAME = re.compile(rf"\.so\.({DRIVER_VERSION})$")


class DriverCopy(NamedTuple):
    file: File
    location: str
    """The path by which the loader reaches it."""
    found_by: FoundBy
    version: Driver | None
    is_compat: bool
    accepted_branches: tuple[int, ...]
    """The kernel modules that a cuda-compat library works with, where it says."""

    @property
    def path(self) -> str:
        return self.file.path if self.file.package else self.location

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)


class Swap(NamedTuple):
    """The copy that wins and one that would work, as evidence."""

    winner: str
    winner_folder: str
    winner_found_by: FoundBy
    better: str
    better_folder: str
    is_better_on_the_path: bool

    @classmethod
    def of(cls, winner: DriverCopy, better: DriverCopy) -> "Swap":
        is_reached = better.found_by.kind != "nowhere"
        return cls(
            winner.path, winner.folder, winner.found_by, better.path, better.folder, is_reached
        )


def describe_copy(found: Candidate, tree: FileTree) -> DriverCopy:
    real = tree.resolve(found.location) or found.location
    listed = re.search(r'"driver" *: *\[([\d, ]*)\]', found.file.binary.notes.get("compat", ""))
    return DriverCopy(
        found.file,
        found.location,
        found.found_by,
        version_of(real, tree) or _version_of_its_parts(tree.on_disk(real)),
        bool(listed) or bool(re.search(r"/(cuda-)?compat[-.\d]*/", real)),
        tuple(map(int, re.findall(r"\d{3,4}", listed[1]))) if listed else (),
    )


def version_of(real: str, tree: FileTree) -> Driver | None:
    """From the file's name. Apptainer mounts each link as a file, so a twin's name counts too."""
    folder, name = posixpath.split(real)
    if match := _NAME.search(name):
        return Driver.parse(match[1])
    twins = set()
    for other in tree.names_in(folder):
        if stem(other) == stem(name) and (match := _NAME.search(other)):
            paths = (real, tree.resolve(f"{folder}/{other}") or "")
            with suppress(OSError, ValueError):
                if len({os.path.getsize(tree.on_disk(path)) for path in paths}) == 1:
                    twins.add(match[1])
    return Driver.parse(twins.pop()) if len(twins) == 1 else None


def _version_of_its_parts(disk_path: str) -> Driver | None:
    """A recent libcuda opens some of the driver's libraries by their full version."""
    part = re.compile(rf"libnvidia-[\w-]{{1,30}}\.so\.({DRIVER_VERSION})\0".encode())
    versions: set[str] = set()
    with suppress(Corrupt, ValueError), open_blob(disk_path) as file:
        versions = {found.decode() for chunk in file.chunks(64) for found in part.findall(chunk)}
    return Driver.parse(versions.pop()) if len(versions) == 1 else None


def compat_locations(tree: FileTree) -> list[str]:
    """The libcuda of each cuda-compat package in its usual place, in use or not."""
    toolkits = [name for name in tree.names_in("/usr/local") if name.startswith("cuda")]
    places = (
        f"/usr/local/{toolkit}/compat{below}/libcuda.so.1"
        for toolkit in toolkits
        for below in ("", "/lib.real")
    )
    by_file = {tree.resolve(place): place for place in reversed(list(places))}
    return [place for real, place in by_file.items() if real]
