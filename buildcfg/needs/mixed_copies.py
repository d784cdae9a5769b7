"""Processes that take their libraries from two installations."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from buildcfg.elf.symbols import symbol_key
from buildcfg.facts.libraries import stem
from buildcfg.loader import File, Link, Loaded
from buildcfg.needs.host import Host


class Race(NamedTuple):
    """A process keeps the first library of a name, which may not do for a file opened later."""

    user: File
    library: str
    own_copy: File
    entry: File
    """The library whose loading brings the user and its own copy."""
    rival_copy: File
    rival_entry: File
    is_certain: bool
    """The two entries were named in the losing order."""

    def lost_versions(self) -> list[str]:
        has, gets = (f.binary.exports.version_names for f in (self.own_copy, self.rival_copy))
        imports = self.user.binary.imports
        needed = {n.version for n in imports if n.library == self.library and not n.weak}
        # The loader only warns about a library that defines no versions at all.
        return sorted(needed & has - gets) if gets else []

    def lost_symbols(self) -> list[str]:
        imports = {symbol_key(n): n for names in self.user.binary.imports.values() for n in names}
        lost = imports.keys() & self.own_copy.binary.exports
        return sorted(imports[key] for key in lost.difference(self.rival_copy.binary.exports))

    def evidence(self) -> dict[str, str]:
        return {
            "library": self.library,
            "winner": self.rival_copy.path,
            "loaded_first": self.rival_entry.name,
            "better": self.own_copy.path,
            "load_first": self.entry.name,
        }


def races(host: Host) -> Iterator[Race]:
    artifact = host.artifact
    order = {file: number for number, file in enumerate(artifact.tree.given)}
    copies: dict[str, dict[File, list[File]]] = defaultdict(lambda: defaultdict(list))
    users: dict[tuple[File, str, File], File] = {}
    entries = (process for process in host.processes if process.root.binary.kind == "library")
    for process in sorted(entries, key=lambda process: order[process.root]):
        for each in process.loaded:
            for link in each.links:
                if link.file:
                    copies[link.name][link.file].append(process.root)
                    users.setdefault((each.file, link.name, link.file), process.root)

    for (user, name, own), entry in users.items():
        for rival, roots in copies[name].items():
            if rival is not own and (
                first := next(filter(artifact.reach.may_be_opened_first, roots), None)
            ):
                are_named = all(file.path == file.argument for file in (first, entry))
                if not (are_named and order[first] > order[entry]):
                    yield Race(user, name, own, entry, rival, first, are_named)


def foreign_cudnn_parts(host: Host) -> Iterator[tuple[File, Link]]:
    """cuDNN opens its parts by name, and refuses one of another release."""
    users = {e.file: e for p in host.processes for e in p.loaded if "libcudnn" in e.file.name}
    for user in users.values():
        folder, release = _installation(host, user.location)
        # A wheel may hold the main library alone, and leave all the parts to the user.
        is_alone = not any("libcudnn_" in name for name in host.artifact.tree.names_in(folder))
        for link in _parts(host, user, folder):
            if link.file:
                part_folder, part_release = _installation(host, link.file.location)
                is_elsewhere = folder != part_folder and not is_alone
                if release != part_release if release and part_release else is_elsewhere:
                    yield user.file, link


def _parts(host: Host, user: Loaded, folder: str) -> Iterator[Link]:
    yield from (link for link in user.links if link.name.startswith("libcudnn"))
    own, names = user.file.library_name, set(user.file.binary.marks.opens)
    # The main library may put the names together at run time; those beside it are surely its own.
    names.update(host.artifact.tree.names_in(folder) if stem(own) == "libcudnn" else ())
    major = own.partition(".so")[2]
    for name in sorted(names.difference([own], user.file.binary.needed)):
        is_part = name.startswith("libcudnn_") and name.endswith(f".so{major}")
        if is_part and (found := host.artifact.loader.find(name, user)):
            yield Link(name, found.file, found.found_by)


def _installation(host: Host, location: str) -> tuple[str, str | None]:
    """The real folder, and the release where the file's name has it."""
    folder, name = posixpath.split(host.real_path(location))
    release = re.search(r"\.so\.(\d+\.\d+\.\d+)$", name)
    return folder, release[1] if release else None
