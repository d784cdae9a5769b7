"""Values as people type them, to their one meaning. Each reader raises ValueError."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from buildcfg.errors import suggestion
from buildcfg.facts.cpus import Cpu, find_cpu
from buildcfg.facts.drivers import DriverRange, branches
from buildcfg.facts.linkers import LINKER_KINDS, Linker
from buildcfg.facts.tables import Version, parse_version
from buildcfg.facts.toolkits import find_toolkit, toolkits


def text(value: object) -> str:
    """One value as text. TOML's floats are read as their digits, so 2.30 stays 2.30."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str | int):
        kind = {"list": "a list", "dict": "a table"}.get(type(value).__name__, repr(value))
        raise ValueError(f"expected one value in quotes, not {kind}")
    spelled = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if not spelled:
        raise ValueError("the value is empty")
    if re.search("[\0\ud800-\udfff]", spelled):
        raise ValueError("the value holds a NUL or bytes that are not UTF-8")
    return spelled


def free_text(value: object) -> str:
    return "" if isinstance(value, str) and not value.strip() else text(value)


def folder(value: object) -> str:
    path = text(value)
    if path.startswith("$"):
        raise ValueError(f"variables are not expanded in {path!r}; write the folder itself")
    if path.startswith("--"):
        raise ValueError(f"{path!r} is an option, so the folder before it is missing")
    return path


def items(value: object, separators: str) -> list[str]:
    """The words of a list. Only `[]` and `none` are empty: blank text is an unset variable."""
    words = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        found = [word.strip() for word in re.split(separators, free_text(entry)) if word.strip()]
        if not found:
            raise ValueError("the value is empty; write none if an empty list is meant")
        words += found
    named = [word for word in words if word.lower() != "none"]
    if named and named != words:
        raise ValueError(f"'none' cannot go with {named[0]!r}; write one or the other")
    return named


class Choice:
    """One of some values, each with the other spellings that mean it."""

    def __init__(self, spellings: Mapping[Any, str]) -> None:
        self.values = tuple(spellings)
        self._meanings = {
            word: value for value, others in spellings.items() for word in others.split()
        } | {text(value): value for value in spellings}

    def __call__(self, value: object) -> object:
        word = text(value).lower()
        if re.fullmatch(r"x86.64.v\d", word):
            raise ValueError(f"{word!r} is a CPU level, which goes in system.cpu (--cpu)")
        if word not in self._meanings:
            raise ValueError(f"unknown value {word!r}; {suggestion(word, map(text, self.values))}")
        return self._meanings[word]


class Choices(Choice):
    def __call__(self, value: object) -> object:
        chosen = {Choice.__call__(self, word) for word in items(value, r"[,;\s]")}
        return tuple(known for known in self.values if known in chosen)


def version(shape: str, example: str) -> Callable[[object], Version]:
    def read(value: object) -> Version:
        if not (match := re.fullmatch(shape, text(value), re.IGNORECASE | re.ASCII)):
            raise ValueError(f"{text(value)!r} is not a version such as {example}")
        return parse_version(match[1])

    return read


def cuda_version(value: object) -> Version | str:
    if text(value).lower() in ("none", "off", "false"):
        return "none"
    release = version(r"(\d{1,2}\.\d{1,2}(?:\.\d{1,3})?)", "12.4, or none")(value)
    newest = toolkits()[-1].version
    if not find_toolkit(release) and release < newest:
        nearest = max((t for t in toolkits() if t.version < release), default=toolkits()[0])
        raise ValueError(f"no CUDA {text(value)} is known; did you mean '{nearest}'?")
    return release


def driver_range(value: object) -> DriverRange:
    spelled = ",".join(map(text, value)) if isinstance(value, list | tuple) else text(value)
    _refuse_list_of_drivers(spelled)
    if re.fullmatch(r"\W*\d{1,2}(\.\d+)*", spelled):
        raise ValueError(
            f"{spelled!r} looks like a CUDA version, which goes in cuda.version; "
            "a driver is written as nvidia-smi shows it, such as 535 or 535.104.05"
        )
    drivers = DriverRange.parse(spelled)
    if drivers.oldest.branch > branches()[-1].number + _BRANCHES_AHEAD:
        raise ValueError(f"no driver is as new as {spelled!r}; write one such as 535 or 535.104.05")
    return drivers


# A profile may name a driver that is newer than the tables, but one this far ahead is a typo.
_BRANCHES_AHEAD = 300


def _refuse_list_of_drivers(spelled: str) -> None:
    """All clauses must hold, so "470,535" would leave out the 470 that its writer has."""
    named = r"(?<![\w.])r?([1-9]\d{2}(?:\.\d{1,3}){0,2})(?![\w])"
    clauses = re.sub(r"(?<=[<>=]) +", "", spelled)
    listed = re.findall(rf"(?<![<>!~])(?<![<>!~]=){named}", clauses, re.IGNORECASE | re.ASCII)
    floors = re.findall(rf"(?:>=?|~=){named}", clauses, re.IGNORECASE | re.ASCII)
    oldest, *others = sorted({*listed, *floors}, key=parse_version) or [""]
    if others and (oldest in listed or len(set(listed)) > 1):
        raise ValueError(
            f"{spelled!r} lists drivers, but the value is one range; write '>={oldest}' for that "
            f"driver and all newer ones, or '>={oldest},<={others[-1]}' to end at {others[-1]}"
        )


def cpu(value: object) -> Cpu:
    return find_cpu(text(value))


def linker(value: object) -> Linker:
    if "/" in text(value):
        return Linker(path=text(value))
    match = re.fullmatch(r"(?:ld\.)?([a-z]+)(?:\s*@\s*([0-9]+(?:\.[0-9]+)*))?", text(value).lower())
    if not match:
        raise ValueError(f"{text(value)!r} is not a linker such as bfd@2.27, or the path of one")
    kind = "bfd" if match[1] in ("ld", "gnu", "binutils") else match[1]
    if kind not in LINKER_KINDS:
        raise ValueError(f"unknown linker {kind!r}; {suggestion(kind, LINKER_KINDS)}")
    return Linker(kind, parse_version(match[2]) if match[2] else ())


def is_file_name(name: str) -> bool:
    """Whether a profile or project is named by its file rather than by a shipped name."""
    return "/" in name or name.lower().endswith(".toml")


def project(value: object) -> str:
    name = text(value)
    return name if is_file_name(name) else name.lower()
