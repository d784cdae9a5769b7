"""One version of a project: what it calls each decision, and which promises it cannot keep."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from buildcfg.errors import ProfileError, suggestion
from buildcfg.plan.cuda import GpuCode
from buildcfg.plan.model import Decision, Objection, Setting
from buildcfg.plan.project_file import (
    FORMATS,
    FOUND,
    PLACEHOLDER,
    Entry,
    ProjectFile,
    read_project_file,
)
from buildcfg.profile.values import is_file_name

_SHIPPED = Path(__file__).parent / "projects"
# Spack's names for a development version.
_NEWEST = ("", "master", "main", "develop")
# A later epoch, and so after every release.
_LATEST = Version("999!0")


class Situation(NamedTuple):
    """The decisions, as a project file sees them."""

    values: dict[str, str]
    gpu_kinds: frozenset[str]
    capabilities: tuple[str, ...]

    @classmethod
    def of(cls, decisions: Iterable[Decision], gpus: list[GpuCode]) -> "Situation":
        values = {decision.name: decision.value for decision in decisions}
        if "gpus" in values:
            values["gpus_dotted"] = ";".join(gpu.dotted for gpu in gpus)
            values["gpus_bare"] = ";".join(f"{gpu.sm}{gpu.suffix}" for gpu in gpus)
        kinds = {
            "family": any(gpu.suffix == "f" for gpu in gpus),
            "suffixed": any(gpu.suffix for gpu in gpus),
            "two-digit": any(gpu.sm >= 100 for gpu in gpus),
            "ptx": any(gpu.ptx for gpu in gpus),
        }
        return cls(
            values,
            frozenset(kind for kind, present in kinds.items() if present),
            tuple(gpu.capability for gpu in gpus),
        )

    def answers(self, question: str) -> list[str]:
        """The most exact first."""
        if question not in self.values:
            return ["unset"]
        return [*(sorted(self.gpu_kinds) if question == "gpus" else [self.values[question]]), "any"]


class Project(NamedTuple):
    file: ProjectFile
    version: Version | None

    @property
    def label(self) -> str:
        return f"{self.file.name}@{self.version}" if self.version else self.file.name

    def settings(self, situation: Situation) -> dict[str, Setting]:
        """By name. A later entry replaces an earlier one."""
        settings = (_setting(entry, situation) for entry in self._entries("set", situation))
        return {setting.name: setting for setting in settings if setting}

    def names(self, kind: str, situation: Situation) -> tuple[str, ...]:
        return tuple(name for entry in self._entries(kind, situation) for name in entry["name"])

    def objections(self, situation: Situation) -> Iterator[Objection]:
        for entry in self._entries("refuse", situation):
            yield Objection(
                entry["rule"], "error", f"{self.label}: {entry['reason']}", entry["fix"]
            )
        for entry in self._entries("warn", situation):
            message = f"{self.label}: {entry['reason']}"
            yield Objection(entry["rule"], "warning", message, entry["fix"])
        newest = self.file.newest.release if self.file.newest else ()
        # A file that knows 2.14 knows 2.14.1.
        if self.version and self.version.release[: len(newest)] > newest:
            message = f"{self.label} is unknown: it gets the settings of {self.file.newest}"
            yield Objection("feature-missing", "warning", message, "Verify the build.")

    def _entries(self, kind: str, situation: Situation) -> Iterator[Entry]:
        cuda = situation.values.get("cuda_version")
        for entry in getattr(self.file, kind):
            asked = entry.get("when", {}).items()
            if (
                _within(self.version or _LATEST, entry.get("since"), entry.get("before"))
                and _within(cuda, entry.get("cuda_since"), entry.get("cuda_before"))
                and any(
                    _within(gpu, entry.get("gpu_since"), entry.get("gpu_before"))
                    for gpu in situation.capabilities or [None]
                )
                and all(
                    set(situation.answers(question)) & set(wanted) for question, wanted in asked
                )
            ):
                yield entry


def _within(version: Version | str | None, since: Version | None, before: Version | None) -> bool:
    # Plain order, because a specifier such as <2.0 would leave out 2.0's alphas.
    if version is None:
        return not (since or before)
    version = Version(str(version))
    return (not since or since <= version) and (not before or version < before)


def _setting(entry: Entry, situation: Situation) -> Setting | None:
    """None if the entry needs a decision that was not made."""
    value = entry.get("value")
    if "by" in entry:
        answers = situation.answers(entry["by"])
        value = next((entry["values"][a] for a in answers if a in entry["values"]), None)
    if value is None:
        return None
    names = PLACEHOLDER.findall(value)
    if names and names[0] in FOUND:
        return Setting(entry["name"], names[0], entry["reason"], ("cmake",), found=True)
    if not situation.values.keys() >= set(names):
        return None
    return Setting(
        entry["name"],
        PLACEHOLDER.sub(lambda match: situation.values[match[1]], value),
        entry["reason"],
        entry.get("formats", FORMATS),
        needs_cmake=entry.get("needs_cmake", ""),
    )


def standard_project() -> Project:
    return load_project("cmake")


def load_project(spelled: str | None) -> Project:
    """`NAME[@VERSION]` or `FILE[@VERSION]`; None is plain CMake."""
    name, _, version = (spelled or "cmake").rpartition("@")
    if not name or is_file_name(version):
        name, version = spelled or "cmake", ""
    file = read_project_file(Path(name)) if is_file_name(name) else _shipped(name.strip())
    # llama.cpp's b5000 is no version that could be compared, and need not be.
    if version.strip() in _NEWEST or not file.has_versions:
        return Project(file, file.newest)
    try:
        project = Project(file, Version(version))
    except InvalidVersion as error:
        raise ProfileError(f"project: {version!r} is not a version such as 1.9.1") from error
    if not _within(project.version, file.oldest, None):
        raise ProfileError(f"project: {file.name} is known from {file.oldest} on, not {version}")
    return project


def _shipped(name: str) -> ProjectFile:
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
    if name in shipped:
        return read_project_file(shipped[name])
    files = map(read_project_file, shipped.values())
    known = {alias: file for file in files for alias in (file.name, *file.aliases)}
    if name not in known:
        raise ProfileError(f"project: unknown project {name!r}; {suggestion(name, known)}")
    return known[name]
