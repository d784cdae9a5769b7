"""What a package says of itself in its name, tags and dependencies."""

import re
from collections.abc import Iterator

from buildcfg.elf.records import Package
from buildcfg.facts.libraries import glibc_of_manylinux
from buildcfg.facts.tables import Version, dotted
from buildcfg.facts.toolkits import toolkits

_CONDA_MACHINES = {"linux-64": "x86_64", "linux-aarch64": "aarch64"}


def runs_on(package: Package, machine: str) -> bool:
    """Whether its platform tags are those of Linux on this CPU."""
    if package.kind == "conda":
        # Sysroots and toolkits for cross builds are noarch, with the target in their name.
        claims = [*package.platforms, package.name.rpartition("_")[2]]
        return not package.platforms or machine in map(_CONDA_MACHINES.get, claims)
    return any("linux" in tag and tag.endswith(f"_{machine}") for tag in package.platforms)


def glibc_claim(package: Package) -> tuple[Version, str] | None:
    """The oldest glibc on which it would be installed, and the tag or bound that says so."""
    if package.kind == "wheel":
        tags = ((glibc, tag) for tag in package.platforms if (glibc := glibc_of_manylinux(tag)))
        return min(tags, default=None)
    releases: list[Version] = [(2, minor) for minor in range(100)]
    bounds = ((allowed[0], spec) for spec, allowed in _bounds(package, "__glibc", releases))
    return max((bound for bound in bounds if bound[0] > releases[0]), default=None)


def cuda_claims(package: Package) -> Iterator[tuple[str, set[int]]]:
    """Each claim of a CUDA version, with the majors that it allows."""
    label = r"(?<![a-z])(?:cu|cuda)(1\d|9)[\dx]?(?![a-z\d])"
    if match := re.search(label, f"{package.name} {package.version}".lower()):
        yield match[0], {int(match[1])}
    releases = [toolkit.version for toolkit in toolkits()]
    for spec, allowed in _bounds(package, "cuda-version|cudatoolkit", releases):
        yield spec, {release[0] for release in allowed}


def _bounds(
    package: Package, names: str, releases: list[Version]
) -> Iterator[tuple[str, list[Version]]]:
    """Each conda match spec for these names, with the releases that it allows, if any."""
    for spec in package.depends:
        if match := re.match(rf"(?:{names})(?![\w-])\s*([^\s\[]+)", spec):
            # Imported here, since it costs a tenth of a short run and wheels do without it.
            from packaging.specifiers import InvalidSpecifier, SpecifierSet

            try:
                options = [SpecifierSet(_as_pep440(option)) for option in match[1].split("|")]
            except InvalidSpecifier:
                continue
            if allowed := [r for r in releases if any(dotted(r) in each for each in options)]:
                yield spec, allowed


def _as_pep440(option: str) -> str:
    """conda's `12.4`, `12.4.*` and `=12.4` as PEP 440's `==12.4.*`; the rest is alike."""
    clauses = (
        re.sub(r"^=?([\d.]*\d)\.?\*?$", r"==\1.*", re.sub(r"^([<>].*?)\.?\*$", r"\1", clause))
        for clause in option.split(",")
    )
    return ",".join(clauses)
