"""Reading a project file, and saying all that is wrong with one."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import Version

from buildcfg.errors import ProfileError, suggestion
from buildcfg.facts.cpus import LEVELS
from buildcfg.profile.load import read_toml
from buildcfg.profile.values import text
from buildcfg.rules import rule_ids

# What `when` and `by` can ask about, with the answers that each has besides `any` and `unset`.
QUESTIONS: dict[str, tuple[str, ...]] = {
    "cuda": ("on", "off"),
    "gpus": ("family", "suffixed", "two-digit", "ptx"),
    "compression": ("lz4",),
    "libcuda": ("link", "lazy"),
    "nvml": ("link", "lazy", "off"),
    "blas": ("mkl", "openblas", "blis", "generic", "none"),
    "blas_integers": ("32", "64"),
    "blas_link": ("auto", "single", "layered"),
    "openmp": ("gnu", "llvm", "intel", "none"),
    "arch": ("x86_64", "aarch64"),
    "cpu_level": (*LEVELS, "aarch64"),
    **dict.fromkeys(("cudart", "nccl", "cudnn", "blas_linkage", "libstdcxx"), ("static", "shared")),
}
# Placeholders that `gen` fills, and those that flags.cmake fills.
KNOWN = ("gpus", "gpus_dotted", "gpus_bare", "cuda_version", "cuda_root", "blas_root")
FOUND = (
    *("nvcc", "toolkit_root", "toolkit_include", "libcuda_library", "nvml_library"),
    *("cudart_library", "nccl_library", "cudnn_library", "openmp_library"),
    *("blas_libraries", "blas_include", "lapack_libraries", "mkl_root", "mkl_single"),
    "mkl_threading",
)
QUIRKS = ("enable-cuda-first", "own-blas", "own-nccl", "own-cudnn", "reads-environment")
FORMATS = ("cmake", "env")
PLACEHOLDER = re.compile(r"\{(\w+)\}")

Entry = dict[str, Any]


class ProjectFile(NamedTuple):
    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    cmake_names: tuple[str, ...] = ()
    oldest: Version | None = None
    newest: Version | None = None
    set: tuple[Entry, ...] = ()
    omit: tuple[Entry, ...] = ()
    quirk: tuple[Entry, ...] = ()
    refuse: tuple[Entry, ...] = ()
    warn: tuple[Entry, ...] = ()

    @property
    def has_versions(self) -> bool:
        entries = (*self.set, *self.omit, *self.quirk, *self.refuse, *self.warn)
        return bool(self.oldest or self.newest) or any(
            "since" in entry or "before" in entry for entry in entries
        )


def read_project_file(path: Path) -> ProjectFile:
    try:
        return ProjectFile(**_table(read_toml(path), _FILE, required=("name",)))
    except ValueError as error:
        raise ProfileError(*(f"{path}: {problem}" for problem in error.args)) from error


Reader = Callable[[object], object]


def _table(table: object, readers: Mapping[str, Reader], required: Collection[str] = ()) -> Entry:
    """The table with each value read. A ValueError carries one argument for each problem."""
    if not isinstance(table, dict):
        raise ValueError("expected a table")
    problems = [f"needs {key!r}" for key in required if key not in table]
    read = {}
    for key, value in table.items():
        if key not in readers:
            problems.append(f"unknown key {key!r}; {suggestion(key, readers)}")
            continue
        try:
            read[key] = readers[key](value)
        except ValueError as error:
            problems += [f"{key}: {problem}" for problem in error.args]
    if problems:
        raise ValueError(*problems)
    return read


def _several(read: Reader) -> Reader:
    return lambda value: tuple(map(read, value if isinstance(value, list) else [value]))


def _one_of(valid: Collection[str]) -> Reader:
    def read(value: object) -> str:
        if text(value).lower() not in valid:
            raise ValueError(f"unknown value {text(value)!r}; {suggestion(text(value), valid)}")
        return text(value).lower()

    return read


def _shaped(pattern: str, kind: str) -> Reader:
    def read(value: object) -> str:
        if not re.fullmatch(pattern, text(value), re.ASCII):
            raise ValueError(f"{text(value)!r} is not {kind}")
        return text(value)

    return read


def _version(value: object) -> Version:
    return Version(text(value))


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    spelled = "" if value == "" else text(value)
    if not spelled.isprintable():
        raise ValueError("a value cannot hold control characters")
    for name in PLACEHOLDER.findall(spelled):
        if name not in KNOWN + FOUND:
            raise ValueError(f"unknown placeholder {{{name}}}; {suggestion(name, KNOWN + FOUND)}")
        if name in FOUND and spelled != f"{{{name}}}":
            raise ValueError(f"{{{name}}} is found when CMake runs, and must be the whole value")
    return spelled


def _answers(question: str) -> tuple[str, ...]:
    return (*QUESTIONS[question], "any", "unset")


def _setting(entry: Entry) -> Entry:
    if entry.keys() & {"value", "by", "values"} not in ({"value"}, {"by", "values"}):
        raise ValueError("needs either 'value', or 'by' with 'values'")
    if "by" in entry:
        entry["values"] = _table(entry["values"], dict.fromkeys(_answers(entry["by"]), _value))
    return entry


def _entries(
    required: Mapping[str, Reader], finish: Callable[[Entry], Entry] = dict, **optional: Reader
) -> Reader:
    def read(tables: object) -> tuple[Entry, ...]:
        entries, problems = [], []
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            try:
                entries.append(finish(_table(table, {**required, **optional, **_WHEN}, required)))
            except ValueError as error:
                problems += [f"entry {number}: {problem}" for problem in error.args]
        if problems:
            raise ValueError(*problems)
        return tuple(entries)

    return read


_variable = _shaped(r"[A-Za-z_]\w*", "a variable's name")
_project_name = _shaped(r"[\w.+-]+", "a project's name")
_QUESTION_READERS = {question: _several(_one_of(_answers(question))) for question in QUESTIONS}
_WHEN: dict[str, Reader] = {
    "when": lambda table: _table(table, _QUESTION_READERS),
    **dict.fromkeys(("since", "before", "cuda_since", "cuda_before"), _version),
    **dict.fromkeys(("gpu_since", "gpu_before", "oldest_gpu"), _version),
}
_finding = _entries({"rule": _one_of(rule_ids()), "reason": text, "fix": text})
_FILE: dict[str, Reader] = {
    "name": _project_name,
    "description": text,
    "aliases": _several(_project_name),
    "cmake_names": _several(_project_name),
    "oldest": _version,
    "newest": _version,
    "set": _entries(
        {"name": _variable, "reason": text},
        _setting,
        value=_value,
        by=_one_of(QUESTIONS),
        values=lambda table: table,
        formats=_several(_one_of(FORMATS)),
        needs_cmake=_shaped(r"\d+\.\d+", "a CMake version"),
    ),
    "omit": _entries({"name": _several(_variable), "reason": text}),
    "quirk": _entries({"name": _several(_one_of(QUIRKS)), "reason": text}),
    "refuse": _finding,
    "warn": _finding,
}
