import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from buildcfg.facts.libraries import stem
from buildcfg.facts.wheel_policy import supplies
from buildcfg.findings import Owner
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.conflicts import Gone, Shared, Unmet, libraries_of
from buildcfg.rules import INSTALLED, RUNNING, Context, Fact, Facts, Harm, Kind, Outcome, Rule
from buildcfg.sources.dependencies import Dependency
from buildcfg.sources.installed import Distribution, canonical

_BREAKS = "[; this breaks {breaks}]"
_REINSTALL = (
    "In that environment, run `{installer} install --force-reinstall --no-deps {argument}`."
)
_INSTALL = "In that environment, run `{installer} install {argument}`."


def _kind(name: str, message: str, fix: str) -> Kind:
    return Kind(name, message, fix, fix)


TWO_OWNERS = _kind(
    "two-owners",
    "was installed by both {owners:every}, and is now the file of {winner}" + _BREAKS,
    _REINSTALL + "[ If nothing needs {others:every}, remove it before that, since its removal "
    "deletes the shared files.]",
)
GONE = _kind(
    "gone", "is gone, though {recorded_by} records it[, and {more} too]" + _BREAKS, _REINSTALL
)
NOT_INSTALLED = _kind(
    "not-installed",
    "{required_by} requires {requirement}, which is not installed[, and lacks {libraries}]"
    + _BREAKS,
    _INSTALL,
)
WRONG_VERSION = _kind(
    "wrong-version",
    "{required_by} requires {requirement}, but {found} is installed" + _BREAKS,
    _INSTALL,
)
OTHER_PYTHON = _kind(
    "other-python",
    "is a module for Python {built_for}, which Python {python} does not import",
    "Reinstall the package with this Python: `{installer} install --force-reinstall --no-deps "
    "{argument}`.",
)
NO_INTERPRETER = _kind(
    "no-interpreter",
    "leads nowhere, since the Python in {home} that made this environment is gone",
    "Install that Python or load its module, or make the environment again.",
)
UNREADABLE_RECORD = Kind("unreadable-record", "{reason}")


def check(context: Context) -> Facts:
    artifact = context.artifact
    conflicts = artifact.conflicts
    for python, home in conflicts.lost_interpreters if context.host else ():
        # An image may be given that Python when it starts.
        is_live = context.host and context.host.machine.root == "/"
        yield NO_INTERPRETER.fact("error" if is_live else "warning", python, home=home)
    yield from (_two_owners(shared, artifact) for shared in conflicts.shared)
    yield from (_gone(gone, artifact) for gone in conflicts.gone)
    for unmet in conflicts.unmet:
        if isinstance(found := unmet.dependency.found, Distribution):
            yield _wrong_version(unmet, found, artifact)
        else:
            yield from _not_installed(unmet, artifact)
    for package in conflicts.packages:
        yield from _other_python(package, artifact)
    for path, reason in conflicts.problems.items():
        yield UNREADABLE_RECORD.undecided(path, reason=reason)


def _two_owners(shared: Shared, artifact: Artifact) -> Fact:
    def claim_to_stay(package: Distribution) -> tuple[int, int, bool]:
        asking = [each for each in artifact.conflicts.requirements if each.found is package]
        pinning = [each for each in asking if each.versions.startswith("==")]
        return len(pinning), len(asking), package is not shared.owners[0]

    kept = max(shared.owners, key=claim_to_stay)
    return TWO_OWNERS.fact(
        "warning" if shared.differ else "note",
        shared.paths[0],
        owners=sorted(map(_label, shared.owners)),
        winner=_label(shared.owners[0]),
        others=[each.name for each in shared.owners if each.name != kept.name],
        libraries=_names(shared.paths),
        **_reinstall(kept),
    )._replace(owner=_owner(shared.owners[0]))


def _gone(gone: Gone, artifact: Artifact) -> Fact:
    paths = sorted(gone.paths, key=lambda path: not artifact.reach.is_missed(gone.package, path))
    return GONE.fact(
        "error" if artifact.reach.is_missed(gone.package, paths[0]) else "warning",
        paths[0],
        recorded_by=_label(gone.package),
        more=_names(paths[1:]),
        libraries=_names(paths),
        **_reinstall(gone.package),
    )._replace(owner=_owner(gone.package))


def _wrong_version(unmet: Unmet, found: Distribution, artifact: Artifact) -> Fact:
    package = unmet.package.place.installer_of(unmet.package)
    held = set(map(stem, libraries_of(found)))
    files = (file for file in artifact.files if file.owner is package)
    linked = sorted({name for file in files for name in file.binary.needed if stem(name) in held})
    # A library is compatible with what was built against its older releases, but not its newer.
    is_too_old = linked and unmet.dependency.wants_newer_than(found.version)
    return WRONG_VERSION.fact(
        "error" if is_too_old else "warning",
        found.record,
        found=_label(found),
        libraries=linked,
        **_requirement(unmet),
    )._replace(owner=_owner(found))


def _not_installed(unmet: Unmet, artifact: Artifact) -> Facts:
    """No file shows whether a package that is absent has libraries, but what is missed may."""
    package = unmet.package.place.installer_of(unmet.package)
    missed = (each for each in artifact.missing if each.user.owner is package and not each.copy)
    lacked = [each.name for each in missed if unmet in artifact.conflicts.absent_holders(each)]
    lacked += _lost_targets(unmet, artifact)
    is_nvidias = canonical(unmet.dependency.name).startswith("nvidia-")
    if lacked or is_nvidias:
        outcome: Outcome = "warning" if is_nvidias else "note"
        evidence = {"libraries": sorted(set(lacked)), **_requirement(unmet)}
        evidence["argument"] = shlex.quote(_suiting_all(unmet, artifact))
        yield NOT_INSTALLED.fact(outcome, package.record, **evidence)._replace(
            owner=_owner(package)
        )


def _lost_targets(unmet: Unmet, artifact: Artifact) -> Iterator[str]:
    """The absent package's libraries that links lead to, as conda's libblas.so.3 does to MKL's."""
    for link, target in filter(None, (each.dangling for each in artifact.missing)):
        is_its_link = link in unmet.package.binaries
        if is_its_link and supplies(canonical(unmet.dependency.name), posixpath.basename(target)):
            yield posixpath.basename(target)


def _suiting_all(unmet: Unmet, artifact: Artifact) -> str:
    """Installers pass over the bounds of a package whose requirements are broken already."""
    own = unmet.dependency
    alike = [
        each.dependency.versions
        for each in artifact.conflicts.unmet
        if each.package.place is unmet.package.place
        if canonical(each.dependency.name) == canonical(own.name)
    ]
    if any("|" in versions for versions in alike):
        return _spelled(own)
    return _spelled(own._replace(versions=",".join(dict.fromkeys(filter(None, alike)))))


def _other_python(package: Distribution, artifact: Artifact) -> Facts:
    python = package.place.python
    tags = (re.search(r"([^/.]+)\.cpython-3(\d+)[^/]*$", path) for path in libraries_of(package))
    modules = [match for match in tags if match] if python else []
    if not any(f"3.{match[2]}" == python for match in modules):
        imported = (m for m in modules if artifact.reach.is_imported_at_start(package, m[1]))
        if match := next(imported, None):
            evidence = {"built_for": f"3.{match[2]}", "python": python, **_reinstall(package)}
            yield OTHER_PYTHON.error(match.string, **evidence)._replace(owner=_owner(package))


def _requirement(unmet: Unmet) -> dict[str, str]:
    requirement = _spelled(unmet.dependency)
    return {
        "required_by": _label(unmet.package),
        "requirement": requirement,
        "argument": shlex.quote(requirement),
        "installer": unmet.package.installer,
    }


def _spelled(dependency: Dependency) -> str:
    name, versions, build = dependency.name, dependency.versions, dependency.condition
    if dependency.of.kind == "conda" and (build or versions[:1].isdecimal()):
        return f"{name} {versions} {build}".rstrip()
    return name + versions


def _reinstall(package: Distribution) -> dict[str, str]:
    version = f"={package.version}={package.build}" if package.build else f"=={package.version}"
    return {"installer": package.installer, "argument": shlex.quote(package.name + version)}


def _names(paths: Iterable[str]) -> list[str]:
    return list(map(posixpath.basename, paths))


def _label(package: Distribution) -> str:
    return f"{package.name} {package.version}"


def _owner(package: Distribution) -> Owner:
    return Owner(package.name, package.version)


RULE = Rule(
    id="package-conflict",
    stages=INSTALLED | RUNNING,
    harm=Harm.BREAKS_INSTALLATION,
    summary="Installed packages that overwrite each other, have lost a library, or lack a native "
    "package that they require",
    explanation="pip lets two packages install the same file, and deletes it when either is "
    "removed. This rule reads `RECORD`, `METADATA` and `conda-meta`. A conflict is an error where "
    "it stops a program or an import, and then stands in place of the missing libraries and "
    "symbols that it causes. A linked library that is older than its user requires is an error "
    "too. Other conflicts are warnings.",
    builder_fix="Install the packages into a new environment, with their requirements.",
    user_fix="Reinstall the package that the finding names.",
    check=check,
    reads_target=False,
)
