"""Faults of a process that takes its libraries from two installations."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from buildcfg.elf.symbols import symbol_key
from buildcfg.facts.libraries import stem
from buildcfg.findings import Finding
from buildcfg.loader import File, Link, Loaded
from buildcfg.rules._rule import Rule, some

if TYPE_CHECKING:
    from buildcfg.requirements.site import Site


def load_order_findings(site: "Site", rule: Rule, for_versions: bool) -> Iterator[Finding]:
    """A process keeps the first library of a name, which may not do for a file opened later.

    It is an error where the user named the two files in that order.
    """
    order = {file: number for number, file in enumerate(site.subject.tree.given)}
    copies: dict[str, dict[File, File]] = defaultdict(dict)
    users: dict[tuple[File, Link, File], File] = {}
    entries = (process for process in site.processes if process.root.binary.kind == "library")
    for process in sorted(entries, key=lambda process: order[process.root]):
        for each in process.loaded:
            for link in each.links:
                if link.file:
                    copies[link.name].setdefault(link.file, process.root)
                    users.setdefault((each.file, link, link.file), process.root)
    for (user, link, own), entry in users.items():
        for other, first in copies[link.name].items():
            are_named = all(file.path == file.argument for file in (first, entry))
            if other is own or (are_named and order[first] > order[entry]):
                continue
            versions = _lost_versions(user, link.name, own, other)
            if for_versions:
                lacking = versions
            else:
                lacking = [] if versions else _lost_symbols(user, own, other)
            if lacking:
                yield (rule.error if are_named else rule.warning)(
                    user.path,
                    f"needs {some(lacking)} of {link.name}, but if {first.name} is loaded first, "
                    f"{other.path} wins and lacks that",
                    f"{own.path} would work: load {entry.name} first, or set LD_PRELOAD to it.",
                )


def _lost_versions(user: File, name: str, own: File, other: File) -> list[str]:
    has, gets = own.binary.exports.version_names, other.binary.exports.version_names
    needed = {n.version for n in user.binary.imports if n.library == name and not n.weak}
    # The loader only warns about a library that defines no versions at all.
    return sorted(needed & has - gets) if gets else []


def _lost_symbols(user: File, own: File, other: File) -> list[str]:
    imports = {symbol_key(name): name for names in user.binary.imports.values() for name in names}
    lost = imports.keys() & own.binary.exports
    return sorted(imports[key] for key in lost.difference(other.binary.exports))


def cudnn_findings(site: "Site", rule: Rule) -> Iterator[Finding]:
    """cuDNN opens its parts by name, and refuses one of another release."""
    users = {e.file: e for p in site.processes for e in p.loaded if "libcudnn" in e.file.name}
    for user in users.values():
        folder, release = _installation(site, user.location)
        for name, part, how in _parts(site, user, folder):
            if not part:
                continue
            part_folder, part_release = _installation(site, part.location)
            if release != part_release if release and part_release else folder != part_folder:
                yield rule.error(
                    user.file.path,
                    f"gets {name} from another cuDNN installation: {part.path} wins through {how}",
                    "Keep one cuDNN on the library path. If this one lacks that part, upgrade it.",
                )


def _parts(site: "Site", user: Loaded, folder: str) -> Iterator[Link]:
    yield from (link for link in user.links if link.name.startswith("libcudnn"))
    own, names = user.file.library_name, set(user.file.binary.marks.opens)
    # The main library may put the names together at run time; those beside it are surely its own.
    names.update(site.subject.tree.names_in(folder) if stem(own) == "libcudnn" else ())
    major = own.partition(".so")[2]
    for name in sorted(names.difference([own], user.file.binary.needed)):
        is_part = name.startswith("libcudnn_") and name.endswith(f".so{major}")
        if is_part and (found := site.subject.loader.find(name, user)):
            yield Link(name, found.file, found.how)


def _installation(site: "Site", location: str) -> tuple[str, str | None]:
    """The real folder, and the release where the file's name has it."""
    folder, name = posixpath.split(site.subject.tree.resolve(location) or location)
    release = re.search(r"\.so\.(\d+\.\d+\.\d+)$", name)
    return folder, release[1] if release else None
