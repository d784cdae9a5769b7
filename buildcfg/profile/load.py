"""A profile file, what it extends, and overrides, to one Profile."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from buildcfg.errors import ProfileError, suggestion
from buildcfg.facts.linkers import Linker
from buildcfg.profile import values
from buildcfg.profile.keys import KEYS
from buildcfg.profile.model import FORMAT, Profile, Waiver

# A profile made of options alone needs neither pathlib nor tomli, which are slow to import.
if TYPE_CHECKING:
    from pathlib import Path

MAX_BYTES = 1 << 20
MAX_EXTENDS = 32

_KEYS = {key.name: key for key in KEYS}
_TABLES = {name.partition(".")[0] for name in _KEYS if "." in name}


def shipped_profiles() -> "dict[str, Path]":
    from buildcfg.shipped import shipped_folder

    return {path.stem: path for path in sorted(shipped_folder("profiles").glob("*.toml"))}


def load_profile(
    source: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, object] | None = None,
    rule_ids: Collection[str] = (),
) -> Profile:
    """Raises ProfileError with every problem found. `rule_ids` are what a waiver may name."""
    reader = _Reader(rule_ids)
    if source is not None and not os.fspath(source).strip():
        reader.problems.append("the profile's name is empty")
    elif source is not None:
        reader.read_file(os.fspath(source), "", ())
    for name, value in (overrides or {}).items():
        reader.set(name.strip().lower(), value, "", "")
    if (cpu := reader.fields.get("cpu")) and reader.fields.setdefault("arch", cpu.arch) != cpu.arch:
        reader.problems.append(
            f"system.cpu is {cpu}, which is an {cpu.arch} CPU, "
            f"but system.arch is {reader.fields['arch']}"
        )
    if reader.problems:
        raise ProfileError(*reader.problems)
    if values.is_file_name(project := reader.fields.get("project", "")):
        reader.files.append(project)
    return Profile(**reader.fields, waivers=tuple(reader.waivers), files=tuple(reader.files))


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file with its floats kept as text. Raises ValueError with the cause."""
    import tomli

    try:
        # A FIFO is how a shell passes <(command); one with no writer must not block the open.
        with open(path, "rb", opener=lambda *how: os.open(how[0], how[1] | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError("larger than the limit of 1 MiB")
        if not content and not os.path.isfile(path):
            raise ValueError("not a regular file, and nothing was written to it")
        return tomli.loads(content.decode("utf-8-sig"), parse_float=str)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"not UTF-8 text (at byte {error.start}); save it as UTF-8") from error
    except tomli.TOMLDecodeError as error:
        line = _line_at_fault(content, error.lineno)
        raise ValueError(f"not valid TOML: {error}{line}") from error
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def _line_at_fault(content: bytes, number: int) -> str:
    """With escapes, since the cause is often a curly quote or a character that does not show."""
    line = content.decode("utf-8-sig").split("\n")[number - 1].removesuffix("\r")
    if "\r" in line:
        return "; its lines end with a carriage return alone, so save it with LF or CRLF"
    is_bare = re.match(r"[^#=]+=\s*[^\s\"'[]", line)
    advice = "; text and versions go in straight double quotes" if is_bare else ""
    return f": {line[:80]!a}{advice}"


class _Reader:
    def __init__(self, rule_ids: Collection[str]) -> None:
        self.rule_ids = rule_ids
        self.fields: dict[str, Any] = {}
        self.waivers: list[Waiver] = []
        self.files: list[str] = []
        self.problems: list[str] = []

    def read_file(self, name: str, folder: str, extended_by: tuple[str, ...]) -> None:
        where = f"{extended_by[-1]}: extends " if extended_by else ""
        try:
            path = _locate(name.strip(), folder)
            if os.path.realpath(path) in map(os.path.realpath, extended_by):
                raise ValueError("the profiles extend each other in a cycle")
            if len(extended_by) > MAX_EXTENDS:
                raise ValueError(f"past the limit of {MAX_EXTENDS} profiles extending each other")
            entries = list(_entries(read_toml(path)))
            # This is what a failed `command > profile.toml` leaves, and it would check nothing.
            if all(key == "description" for key, _ in entries):
                raise ValueError("the profile sets no key; add one, such as driver under [cuda]")
        except ValueError as problem:
            self.problems.append(f"{where}{name}: {problem}")
            return
        self.files.append(os.path.abspath(path))
        seen = set()
        for key, value in sorted(entries, key=lambda entry: entry[0] != "extends"):
            try:
                if key in seen:
                    raise ValueError("set twice, in different letter case")
                seen.add(key)
                if key == "extends":
                    self.read_file(values.text(value), os.path.dirname(path), (*extended_by, path))
                elif key == "format":
                    _check_format(value)
                elif key == "waive":
                    self.add_waivers(value, f"{path}: ")
                else:
                    self.set(key, value, os.path.dirname(path), f"{path}: ")
            except ValueError as problem:
                self.problems.append(f"{path}: {key}: {problem}")

    def set(self, name: str, value: object, folder: str, where: str) -> None:
        if name not in _KEYS:
            self.problems.append(f"{where}unknown key {name!r}; {_nearest_key(name)}")
            return
        key = _KEYS[name]
        try:
            self.fields[key.field] = _anchored(name, key.read(value), folder)
        except ValueError as error:
            self.problems += [f"{where}{name}: {problem}" for problem in error.args]

    def add_waivers(self, tables: object, where: str) -> None:
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            try:
                self.waivers.append(self.waiver(table))
            except ValueError as problem:
                self.problems.append(f"{where}waiver {number}: {problem}")

    def waiver(self, table: object) -> Waiver:
        if not isinstance(table, dict):
            raise ValueError("expected a [[waive]] table with rule, path and reason")
        given = {key.strip().lower(): values.free_text(value) for key, value in table.items()}
        if len(given) < len(table):
            raise ValueError("a key is set twice, in different letter case")
        for key in given:
            if key not in Waiver._fields:
                raise ValueError(f"unknown key {key!r}; {suggestion(key, Waiver._fields)}")
        for key in ("rule", "reason"):
            if not given.get(key):
                raise ValueError(f"needs a {key}")
        if given.get("path") == "":
            raise ValueError("the path is empty; leave it out to waive the rule for every file")
        rule = given["rule"].lower()
        if self.rule_ids and rule not in self.rule_ids:
            raise ValueError(f"unknown rule {rule!r}; {suggestion(rule, self.rule_ids)}")
        return Waiver(rule, given.get("path", "*"), given["reason"])


def _locate(name: str, folder: str) -> str:
    shipped = shipped_profiles()
    if name.lower() in shipped:
        return str(shipped[name.lower()])
    path = os.path.join(folder, os.path.expanduser(name))
    if values.is_file_name(name) or os.path.isfile(path):
        return path
    raise ValueError(f"neither a file nor a shipped profile; {suggestion(name, shipped)}")


def _entries(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for spelled, value in document.items():
        name = spelled.strip().lower()
        if isinstance(value, dict) and name != "waive" and (value or name in _TABLES):
            yield from ((f"{name}.{key.strip().lower()}", inner) for key, inner in value.items())
        else:
            yield name, value


def _check_format(value: object) -> None:
    if values.text(value) != str(FORMAT):
        raise ValueError(f"this buildcfg reads format {FORMAT}; a later format needs an upgrade")


def _nearest_key(name: str) -> str:
    if name in ("extends", "waive", "format"):
        return "only a profile's file can set it"
    last = name.rpartition(".")[2]
    if last in ("extends", "project", "description") and last != name:
        return f"put {last!r} above the first [table]"
    meant = [k.name for k in KEYS if k.name.endswith(f".{last}") or k.option == f"--{name}"]
    return (
        f"did you mean {meant[0]!r}?" if meant else suggestion(name, [*_KEYS, "extends", "waive"])
    )


def _anchored(name: str, value: object, folder: str) -> object:
    """Paths count from the file that holds them."""

    def absolute(path: str) -> str:
        return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))

    if isinstance(value, Linker) and value.path:
        return Linker(path=absolute(value.path))
    if isinstance(value, str) and (
        name.endswith(".root") or (name == "project" and values.is_file_name(value))
    ):
        return absolute(value)
    return value
