"""The libraries that a wheel needs beyond what its tag promises, and who supplies each."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from buildcfg.elf.records import Package
from buildcfg.facts import wheel_policy
from buildcfg.facts.libraries import driver_library, is_nvidias_own
from buildcfg.facts.tables import Version
from buildcfg.loader import File
from buildcfg.loader.libc import is_musl_libc
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.claims import cuda_label
from buildcfg.sources.installed import Distribution, canonical

Supply = Literal["required", "by-choice", "left-to-the-user", "unknown", "none"]
"""A requirement has it; an extra or the wheel's name asks for it; wheels often leave it out; a
requirement might have it; or nothing does."""


def outside_libraries(
    artifact: Artifact, wheel: Package, files: list[File], glibc: Version | None
) -> Iterator[tuple[File, Supply, list[str]]]:
    """`glibc` is that of a manylinux tag, or None for a musllinux tag."""
    # Whether a run path leads to a library that is shipped is another rule's concern.
    held = {name for f in artifact.given if f.package for name in (f.name, f.library_name)}
    held.update(map(posixpath.basename, wheel.flattened_links))
    required, optional = _requirements(wheel)
    searched = (link for _, link in artifact.links if link.file and required)
    held.update(each.name for each in searched if each.file and _is_from_pip(each.file))
    for file in files:
        by_supply: dict[Supply, list[str]] = {}
        for name in file.binary.needed:
            is_fair = wheel_policy.allows_library(name, glibc) or driver_library(name)
            if not (is_fair or is_musl_libc(name) or posixpath.basename(name) in held):
                supply = _supply(name, file, wheel, required, optional)
                by_supply.setdefault(supply, []).append(name)
        yield from ((file, supply, names) for supply, names in by_supply.items())


def _is_from_pip(library: File) -> bool:
    return (
        not library.package
        and isinstance(owner := library.owner, Distribution)
        and owner.kind == "wheel"
    )


def _requirements(wheel: Package) -> tuple[set[str], set[str]]:
    """The names of those that are always installed, and of those that an extra asks for."""
    required: set[str] = set()
    optional: set[str] = set()
    for line in wheel.depends:
        if match := re.match(r"\s*([\w.-]+)[^;]*(;.*\bextra\b)?", line):
            (optional if match[2] else required).add(canonical(match[1]))
    return required, optional


def _supply(
    name: str, file: File, wheel: Package, required: set[str], optional: set[str]
) -> Supply:
    if any(wheel_policy.supplies(package, name) for package in required):
        return "required"
    possible = required - wheel_policy.SUPPLY_NOTHING
    if possible and _looks_into_other_packages(file, wheel):
        return "required"
    is_named = cuda_label(wheel) and is_nvidias_own(name)
    if is_named or any(wheel_policy.supplies(package, name) for package in optional):
        return "by-choice"
    if wheel_policy.is_left_to_the_user(name):
        return "left-to-the-user"
    return "unknown" if possible else "none"


def _looks_into_other_packages(file: File, wheel: Package) -> bool:
    """Whether its run path leads to a folder of the environment that is not the wheel's."""
    own = {posixpath.dirname(place) for place in wheel.files}
    origin = posixpath.dirname(file.location.split("/", 2)[2])
    entries = (
        re.subn(r"^\$\{?ORIGIN\}?", lambda _: origin, entry) for entry in file.binary.run_path
    )
    folders = (posixpath.normpath(folder) for folder, is_relative in entries if is_relative)
    return any(
        folder not in own and not f"{origin}/".startswith(f"{folder}/") for folder in folders
    )
