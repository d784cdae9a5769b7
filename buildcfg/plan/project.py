"""One version of a project: what it calls each decision, and which promises it cannot keep."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from buildcfg.errors import ProfileError, suggestion
from buildcfg.plan.model import Decisions, Objection, Setting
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


def _placeholders(decisions: Decisions) -> dict[str, str]:
    """What a project file can write between braces."""
    values = {name: decision.text for name, decision in decisions.made()}
    if gpus := decisions.gpus.value:
        values["gpus_dotted"] = ";".join(gpu.dotted for gpu in gpus)
        values["gpus_bare"] = ";".join(gpu.name for gpu in gpus)
    return values


def _answers(decisions: Decisions, question: str) -> list[str]:
    """What `when` and `by` learn about one decision, the most exact answer first."""
    if question == "cpu_level":
        cpu = decisions.cpu.value
        return [cpu.level or "aarch64", "any"] if cpu else ["unset"]
    decision = getattr(decisions, question)
    if decision.value is None:
        return ["unset"]
    if question != "gpus":
        return [decision.text, "any"]
    gpus = decision.value
    kinds = {
        "family": any(gpu.suffix == "f" for gpu in gpus),
        "ptx": any(gpu.ptx for gpu in gpus),
        "suffixed": any(gpu.suffix for gpu in gpus),
        "two-digit": any(gpu.sm >= 100 for gpu in gpus),
        "any": True,
    }
    return [kind for kind, is_present in kinds.items() if is_present]


class Project(NamedTuple):
    file: ProjectFile
    version: Version | None

    @property
    def label(self) -> str:
        return f"{self.file.name}@{self.version}" if self.version else self.file.name

    def settings(self, decisions: Decisions) -> dict[str, Setting]:
        """By name. A later entry replaces an earlier one."""
        settings = (_setting(entry, decisions) for entry in self._entries("set", decisions))
        return {setting.name: setting for setting in settings if setting}

    def names(self, kind: str, decisions: Decisions) -> tuple[str, ...]:
        return tuple(name for entry in self._entries(kind, decisions) for name in entry["name"])

    def objections(self, decisions: Decisions) -> Iterator[Objection]:
        for entry in self._entries("refuse", decisions):
            yield Objection(
                entry["rule"], "error", f"{self.label}: {entry['reason']}", entry["fix"]
            )
        for entry in self._entries("warn", decisions):
            message = f"{self.label}: {entry['reason']}"
            yield Objection(entry["rule"], "warning", message, entry["fix"])
        newest = self.file.newest.release if self.file.newest else ()
        # A file that knows 2.14 knows 2.14.1.
        if self.version and self.version.release[: len(newest)] > newest:
            message = f"{self.label} is unknown: it gets the settings of {self.file.newest}"
            yield Objection("feature-missing", "warning", message, "Verify the build.")

    def _entries(self, kind: str, decisions: Decisions) -> Iterator[Entry]:
        cuda = decisions.cuda_version.text if decisions.cuda_version.value else None
        capabilities = [gpu.capability for gpu in sorted(decisions.gpus.value or ())]
        for entry in getattr(self.file, kind):
            asked = entry.get("when", {}).items()
            if (
                _within(self.version or _LATEST, entry.get("since"), entry.get("before"))
                and _within(cuda, entry.get("cuda_since"), entry.get("cuda_before"))
                and any(
                    _within(gpu, entry.get("gpu_since"), entry.get("gpu_before"))
                    for gpu in capabilities or (None,)
                )
                and ("oldest_gpu" not in entry or [str(entry["oldest_gpu"])] == capabilities[:1])
                and all(
                    set(_answers(decisions, question)) & set(wanted) for question, wanted in asked
                )
            ):
                yield entry


def _within(version: Version | str | None, since: Version | None, before: Version | None) -> bool:
    # Plain order, because a specifier such as <2.0 would leave out 2.0's alphas.
    if version is None:
        return not (since or before)
    version = Version(str(version))
    return (not since or since <= version) and (not before or version < before)


def _setting(entry: Entry, decisions: Decisions) -> Setting | None:
    """None if the entry needs a decision that was not made."""
    value = entry.get("value")
    if "by" in entry:
        answers = _answers(decisions, entry["by"])
        value = next((entry["values"][a] for a in answers if a in entry["values"]), None)
    if value is None:
        return None
    names = PLACEHOLDER.findall(value)
    if names and names[0] in FOUND:
        return Setting(entry["name"], names[0], entry["reason"], ("cmake",), found=True)
    known = _placeholders(decisions) if names else {}
    if not known.keys() >= set(names):
        return None
    return Setting(
        entry["name"],
        PLACEHOLDER.sub(lambda match: known[match[1]], value),
        entry["reason"],
        entry.get("formats", FORMATS),
        needs_cmake=entry.get("needs_cmake", ""),
    )


def shipped_cmake_names() -> dict[str, list[str]]:
    """What each shipped project passes to `project()`. Parsing the files whole would be slow."""
    lines = {
        path.stem: re.search(rb"^cmake_names = (.*)", path.read_bytes(), re.MULTILINE)
        for path in sorted(_SHIPPED.glob("*.toml"))
    }
    return {name: re.findall(r'"(.+?)"', line[1].decode()) for name, line in lines.items() if line}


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
