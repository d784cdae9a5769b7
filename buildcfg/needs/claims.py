"""What a package says of itself in its name, tags and dependencies."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from buildcfg.elf.records import Package
from buildcfg.facts.libraries import glibc_of_manylinux
from buildcfg.facts.tables import Version, dotted, parse_version

_CONDA_MACHINES = {"linux-64": "x86_64", "linux-aarch64": "aarch64"}
# CHANNEL::NAME VERSION BUILD[KEY=VALUE, ...], of which only the name must be there.
_MATCH_SPEC = re.compile(r"\s*(?:[^\s\[]*:)?([\w.-]+)([^\[]*)(.*)")
_VERSION_KEY = re.compile(r"""\bversion\s*=\s*(?:"([^"]*)"|'([^']*)'|([^,\]\s]*))""")
_MAJORS = range(40)
_CUDA_PACKAGES = ("cuda-version", "cudatoolkit", "cuda-cudart")


class Bound(NamedTuple):
    """The versions of something with which a package may be installed."""

    spelling: str
    lowest: Version
    """Major and minor; zeros where there is no lower bound."""
    majors: frozenset[int]

    @property
    def is_open(self) -> bool:
        return len(self.majors) == len(_MAJORS)


def runs_on(package: Package, machine: str) -> bool:
    """Whether its platform tags are those of Linux on this CPU."""
    if package.kind == "conda":
        # Sysroots and toolkits for cross builds are noarch, with the target in their name.
        claims = [*package.platforms, package.name.rpartition("_")[2]]
        return not package.platforms or machine in map(_CONDA_MACHINES.get, claims)
    return any("linux" in tag and tag.endswith(f"_{machine}") for tag in package.platforms)


def musllinux_tag(package: Package) -> str | None:
    return next((tag for tag in package.platforms if tag.startswith("musllinux")), None)


def cuda_label(package: Package) -> Bound | None:
    """A `cu12` or `cuda12x` in the name or the version."""
    label = r"(?<![a-z])(?:cu|cuda)(1\d|9)[\dx]?(?![a-z\d])"
    match = re.search(label, f"{package.name} {package.version}".lower())
    return Bound(match[0], (int(match[1]), 0), frozenset([int(match[1])])) if match else None


def conda_bounds(package: Package, *names: str) -> Iterator[Bound]:
    """Each of a conda package's dependencies and constraints on these names."""
    for spec in package.depends if package.kind == "conda" else ():
        if (match := _MATCH_SPEC.match(spec)) and match[1] in names:
            key = _VERSION_KEY.search(match[3])
            if allowed := _allowed("".join(key.groups("")) if key else match[2]):
                yield Bound(spec, (*allowed[0], 0)[:2], frozenset(each[0] for each in allowed))


def tightest_bound(package: Package, *names: str) -> Bound | None:
    """The one that starts highest, of those that rule anything out."""
    bounds = (bound for bound in conda_bounds(package, *names) if not bound.is_open)
    return max(bounds, key=lambda bound: bound.lowest, default=None)


def glibc_claim(package: Package) -> tuple[Version, str] | None:
    """The oldest glibc on which it would be installed, and the tag or bound that says so."""
    tags = [(glibc, tag) for tag in package.platforms if (glibc := glibc_of_manylinux(tag))]
    bound = tightest_bound(package, "__glibc")
    if bound and bound.lowest > (2, 0):
        return bound.lowest, bound.spelling
    return min(tags, default=None)


def broken_cuda_claims(package: Package, library: str, majors: set[int]) -> list[Bound]:
    """Those that do not suit a file whose CUDA library, or code, is of one of these releases."""
    bounds = [*filter(None, [cuda_label(package)]), *conda_bounds(package, *_CUDA_PACKAGES)]
    if wrong := [bound for bound in bounds if majors.isdisjoint(bound.majors)]:
        return wrong
    # An older cuda-cudart has a library of another name, unless another bound rules it out.
    if library.startswith("libcudart") and all(bound.lowest[0] < min(majors) for bound in bounds):
        return [bound for bound in bounds if "cudart" in bound.spelling and not bound.is_open]
    return []


@cache
def _allowed(text: str) -> list[Version]:
    """In order, those that a bound allows among the versions at which its answer can change."""
    # Imported here, since it costs a tenth of a short run and wheels do without it.
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    # A build string follows the version after a space or after `=`.
    text = re.sub(r"\s*([,|])\s*|([<>=]=?)\s+", r"\1\2", text.strip())
    text = re.split(r"\s|(?<=[\w*])=", text)[0]
    try:
        options = [SpecifierSet(_as_pep440(option)) for option in text.split("|")]
    except InvalidSpecifier:
        return []
    named = [parse_version(each) for each in re.findall(r"\d{1,9}(?:\.\d{1,9})*", text)]
    following = [(each[0], (*each, 0)[1] + 1) for each in named]
    versions = sorted({*named, *following, *((major, 0) for major in _MAJORS)})
    return [each for each in versions if any(dotted(each) in option for option in options)]


def _as_pep440(option: str) -> str:
    """conda's `12.4`, `12.4.*` and `=12.4` as PEP 440's `==12.4.*`; the rest is alike."""
    clauses = (
        re.sub(r"^=?([\d.]*\d)\.?\*?$", r"==\1.*", re.sub(r"^([<>].*?)\.?\*$", r"\1", clause))
        for clause in option.split(",")
    )
    return ",".join(clause for clause in clauses if clause != "*")
