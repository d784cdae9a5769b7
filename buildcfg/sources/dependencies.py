"""What packages require of each other, in pip's and in conda's spelling."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from buildcfg.elf.records import Package
from buildcfg.sources.installed import Distribution, Place, canonical
from buildcfg.sources.python_code import Owner

_WHEEL = re.compile(r"\s*([\w.-]+)\s*(?:\[([^]]*)\])?\s*\(?([^;)]*)\)?\s*(?:;(.*))?")
_CONDA = re.compile(r"\s*([\w.-]+)\s*(\S*)\s*(\S*)")


class Dependency(NamedTuple):
    """One requirement of a package, and the package that answers to the name."""

    of: Owner
    name: str
    versions: str
    """Empty for any."""
    condition: str
    """A wheel's marker, or the build string that a conda package asks for."""
    extra: str
    """The extra of `of` that asks for it."""
    found: Owner | None

    def applies(self, python: str | None, machine: str) -> bool:
        """Whether its marker holds on Linux. One that asks for an unknown Python does not."""
        if self.of.kind == "conda" or not self.condition:
            return True
        from packaging.markers import Marker

        values = {"extra": self.extra, "platform_machine": machine, "os_name": "posix"}
        values |= {"sys_platform": "linux", "platform_system": "Linux"}
        if python:
            values |= {"python_version": python, "python_full_version": f"{python}.99"}
        elif re.search(r"python_(full_)?version", self.condition):
            return False
        try:
            return Marker(self.condition).evaluate(values)
        except ValueError:
            return False

    def allows(self, version: str) -> bool:
        """A version or a requirement that cannot be understood is allowed."""
        if not self.versions or self.versions.removesuffix(".*") == f"=={version}":
            return True
        if self.of.kind == "conda":
            choices = (choice.split(",") for choice in self.versions.split("|"))
            return any(all(_conda_allows(bound, version) for bound in each) for each in choices)
        from packaging.specifiers import SpecifierSet
        from packaging.version import Version

        try:
            return SpecifierSet(self.versions).contains(Version(version), prereleases=True)
        except ValueError:
            return True

    def wants_newer_than(self, version: str) -> bool:
        lowest = re.findall(r"(?:^|,)\s*(?:[>=~]=?)?\s*(\d[\d.]*)", self.versions)
        return any(_numbers(version) < _numbers(each) for each in lowest)


def dependencies(package: Owner, beside: Sequence[Package] = ()) -> Iterator[Dependency]:
    """Its own requirements, then theirs. `beside` are the packages checked with a wheel."""
    queue = [(package, "")]
    for owner, extra in queue:
        for dependency, extras in _direct(owner, extra, beside):
            yield dependency
            for each in ("", *extras):
                if dependency.found and (dependency.found, each) not in queue:
                    queue.append((dependency.found, each))


def own_dependencies(package: Owner) -> Iterator[Dependency]:
    """Its own requirements, and those of the extras that it asks of them."""
    for dependency, extras in _direct(package, "", ()):
        yield dependency
        if dependency.found:
            for extra in extras:
                yield from (each for each, _ in _direct(dependency.found, extra, ()))


def dependents(place: Place) -> dict[Owner, list[Distribution]]:
    """For each package of a place, those that require it directly."""
    found = defaultdict(list)
    for package in place.packages:
        for dependency in own_dependencies(package):
            if dependency.found:
                found[dependency.found].append(package)
    return found


def _direct(
    package: Owner, extra: str, beside: Sequence[Package]
) -> Iterator[tuple[Dependency, list[str]]]:
    known: Mapping[str, Owner]
    if isinstance(package, Distribution):
        known = package.place.by_name
    else:
        known = {canonical(each.name): each for each in beside}
    bounds_only = package.constrains if isinstance(package, Package) else ()
    for line in (line for line in package.depends if line not in bounds_only):
        if package.kind == "conda":
            if (match := _CONDA.match(line)) and not line.startswith("__") and "[" not in line:
                found = known.get(canonical(match[1]))
                yield Dependency(package, match[1], match[2], match[3], "", found), []
        elif match := _WHEEL.match(line):
            name, extras, versions, marker = (part.strip() for part in match.groups(""))
            asked_by = re.findall(r"""extra\s*==\s*["']([^"']+)""", marker) or [""]
            if canonical(extra) in map(canonical, asked_by):
                versions = "" if versions.startswith("@") else versions
                found = known.get(canonical(name))
                dependency = Dependency(package, name, versions, marker, extra, found)
                yield dependency, re.findall(r"[\w.-]+", extras)


def _conda_allows(bound: str, version: str) -> bool:
    """Versions are compared by their leading numbers; what those leave open is allowed."""
    match = re.fullmatch(r"(>=|<=|==|>|<|=|)(\d+(?:\.\d+)*)(\.?\*|[a-z]\w*|\.[a-z]\w*)?", bound)
    if not match or "!" in version or not version[:1].isdecimal():
        return True
    operator, limit, has = match[1], _numbers(match[2]), _numbers(version)
    if operator in ("", "=") or (operator == "==" and "*" in bound):
        return has == limit or fnmatchcase(version, f"{match[2]}[!0-9]*")
    if has == limit and not re.fullmatch(r"[\d.]+", version):
        return True
    if has == limit:
        # `<2.0a0` is how conda says "before any 2.0".
        return operator in (">=", "<=", "==") or (operator == ">" and bool(match[3]))
    return operator != "==" and (has > limit) == operator.startswith(">")


def _numbers(version: str) -> tuple[int, ...]:
    leading = re.match(r"[\d.]*", version)
    numbers = [int(part) for part in re.findall(r"\d+", leading[0] if leading else "")]
    while numbers and not numbers[-1]:
        numbers.pop()
    return tuple(numbers)
