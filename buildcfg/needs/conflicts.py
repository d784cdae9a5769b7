"""Where an environment is not what its packages record or require."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from buildcfg.facts.wheel_policy import SUPPLY_NOTHING, supplies
from buildcfg.loader import File, FileTree
from buildcfg.needs.missing import Missing
from buildcfg.sources.dependencies import Dependency, own_dependencies
from buildcfg.sources.installed import Distribution, Place, canonical

_LIBRARY = re.compile(r"\.so(\.\d+)*$")


class Shared(NamedTuple):
    """Libraries that several packages have installed under one path."""

    paths: list[str]
    owners: tuple[Distribution, ...]
    """The one whose files are there comes first."""
    differ: bool


class Gone(NamedTuple):
    package: Distribution
    paths: list[str]


class Unmet(NamedTuple):
    package: Distribution
    """The one that needs it, perhaps through an extra of another."""
    dependency: Dependency


class Conflicts(NamedTuple):
    packages: list[Distribution]
    requirements: list[Dependency]
    lost_interpreters: list[tuple[str, str]]
    """Each venv's `bin/python` that leads nowhere, with the folder where its Python was."""
    problems: dict[str, str]
    """The records that could not be read, each with the reason."""
    shared: list[Shared]
    gone: list[Gone]
    unmet: list[Unmet]

    def absent_holders(self, missing: Missing) -> list[Unmet]:
        """The requirements of the user's package that are absent, and may have the library."""
        absent = [
            each
            for each in self.unmet
            if not each.dependency.found
            if each.package.place.installer_of(each.package) is missing.user.owner
        ]
        named = [each for each in absent if _suggests(missing, canonical(each.dependency.name))]
        if named or missing.may_be_the_systems or missing.other_release:
            return named
        return [each for each in absent if canonical(each.dependency.name) not in SUPPLY_NOTHING]

    def should_hold(self, missing: Missing) -> bool:
        """Whether the library is recorded, or comes with a requirement that is not installed."""
        gone = (posixpath.basename(path) for each in self.gone for path in each.paths)
        return any(f"{name}.".startswith(f"{missing.name}.") for name in gone) or any(
            missing.lost_folders or _suggests(missing, canonical(each.dependency.name))
            for each in self.absent_holders(missing)
        )


def find_conflicts(files: list[File], folders: Iterable[str], tree: FileTree) -> Conflicts:
    """For the packages that own these files or lie in these folders, and those they require."""
    owners = (file.owner for file in files)
    named = dict.fromkeys(owner for owner in owners if isinstance(owner, Distribution))
    inside = tuple(f"{folder}/" for folder in folders)
    for folder in inside:
        tree.installed.places_above(folder)
        for place in list(tree.installed.places.values()):
            if f"{place.folder}/".startswith(folder):
                named |= dict.fromkeys(map(place.installer_of, place.packages))
    packages = [each for each in named if each.place.is_environment]
    direct = {package: list(own_dependencies(package)) for package in packages}
    required = (each.found for found in direct.values() for each in found)
    everyone = [*packages, *(each for each in required if isinstance(each, Distribution))]
    everyone = list(dict.fromkeys(each.place.installer_of(each) for each in everyone))
    places = dict.fromkeys(package.place for package in everyone)
    # Part of an image may be checked before it is given its Python.
    whole = (p for p in places if not tree.root or f"{p.prefix}/".startswith(inside))
    machine = next((file.binary.machine for file in files), "")
    return Conflicts(
        everyone,
        [each for found in direct.values() for each in found],
        [lost for place in whole if (lost := _lost_interpreter(place))],
        {path: reason for place in places for path, reason in place.problems.items()},
        list(_shared(everyone, tree)),
        list(_gone(everyone, tree)),
        [
            Unmet(package, each)
            for package, dependencies in direct.items()
            for each in dependencies
            if not _is_met(each) and each.applies(package.place.python, machine)
        ],
    )


def libraries_of(package: Distribution) -> list[str]:
    package = package.place.installer_of(package)
    paths = (path for path in package.binaries if ".so" in path and _LIBRARY.search(path))
    return [path for path in paths if not package.is_superseded(path)]


def _shared(packages: list[Distribution], tree: FileTree) -> Iterator[Shared]:
    by_owners: dict[tuple[Distribution, ...], list[str]] = defaultdict(list)
    for path in dict.fromkeys(path for package in packages for path in libraries_of(package)):
        claims = tree.installed.claims_on(path)
        if len(claims) > 1 and (real := tree.resolve(path)):
            # Of a link, the last to write it is the one that owns its target.
            found = tree.installed.owner_of(real)
            last = found if found and found in claims else claims[0]
            by_owners[(last, *(each for each in claims if each is not last))].append(path)
    for owners, paths in by_owners.items():
        contents = ({each.recorded_content(path) for each in owners} for path in paths)
        yield Shared(paths, owners, any(len(each) > 1 or None in each for each in contents))


def _gone(packages: list[Distribution], tree: FileTree) -> Iterator[Gone]:
    for package in packages:
        absent = [path for path in libraries_of(package) if not tree.resolve(path)]
        # A package may ship a link to a file that it leaves to another.
        paths = [
            p for p in absent if posixpath.basename(p) not in tree.names_in(posixpath.dirname(p))
        ]
        if paths:
            yield Gone(package, paths)


def _lost_interpreter(place: Place) -> tuple[str, str] | None:
    python = f"{place.prefix}/bin/python"
    is_link = place.prefix and "python" in place.tree.names_in(f"{place.prefix}/bin")
    if place.kind == "conda" or not is_link or place.tree.resolve(python):
        return None
    return (python, place.home) if place.home else None


def _suggests(missing: Missing, package: str) -> bool:
    """As libcusparseLt.so.0, or a run path through `cusparselt/`, does nvidia-cusparselt-cu13."""
    folders = (canonical(part) for path in missing.lost_folders for part in path.split("/")[-2:])
    return supplies(package, missing.name) or package in folders


def _is_met(dependency: Dependency) -> bool:
    """A package with no library of its own is pip's business, whatever its version."""
    found = dependency.found
    if not isinstance(found, Distribution):
        return False
    has_build = found.kind != "conda" or fnmatchcase(found.build, dependency.condition or "*")
    return not libraries_of(found) or (has_build and dependency.allows(found.version))
