"""The libraries that files link or open but do not find, each with what leads to its cause."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from buildcfg.facts.libraries import GLIBC_LIBRARIES, driver_library, is_system_library
from buildcfg.facts.wheel_policy import allows_library, is_left_to_the_user
from buildcfg.loader import NOWHERE, File, Link, Loaded, Loader
from buildcfg.loader.python import Python
from buildcfg.sources.installed import Distribution
from buildcfg.vendors import cuda, cudnn, mkl


class Missing(NamedTuple):
    user: File
    name: str
    is_part: bool
    """The user opens it by name, and does not link it."""
    copy: File | None
    """A library of that name which the search does not reach."""
    dangling: tuple[str, str] | None
    """A link of that name on the search path that leads nowhere, and its target."""
    other_release: tuple[Distribution, str] | None
    """A package that the user's requires, and the name under which it has this library."""
    lost_folders: tuple[str, ...]
    """The entries of the user's run path that count from its own folder, and lead nowhere."""

    @property
    def is_on_every_system(self) -> bool:
        return is_system_library(self.name) or allows_library(self.name, (2, 99))

    @property
    def may_be_the_systems(self) -> bool:
        """Whether packages commonly leave this library to the machine."""
        is_for_a_desktop = self.name.startswith(("libX", "libGL"))
        return self.is_on_every_system or is_left_to_the_user(self.name) or is_for_a_desktop


def opened_parts(loads: list[Loaded], loader: Loader, python: Python) -> list[tuple[Loaded, Link]]:
    """What cuDNN, MKL and NVRTC open by name. A part that any process finds counts as found."""
    answers: dict[tuple[File, str], tuple[Loaded, Link]] = {}
    parts_of = cache(lambda file: [*cudnn.parts(file), *cuda.nvrtc_parts(file), *mkl.parts(file)])
    for user in loads:
        for names in parts_of(user.file):
            key = (user.file, names[0])
            if key not in answers or not answers[key][1].file:
                found = (_open(name, user, loader, python) for name in names)
                answers[key] = user, next(filter(None, found), Link(names[0], None, NOWHERE))
    return list(answers.values())


def _open(name: str, user: Loaded, loader: Loader, python: Python) -> Link | None:
    # MKL looks beside itself first. Where nothing loads the user, its own folder is the best guess.
    is_sought_beside = name.startswith("libmkl_")
    if not is_sought_beside and (found := python.find(name, user)):
        return Link(name, found.file, found.found_by)
    if is_sought_beside or not user.parent:
        folder = posixpath.dirname(loader.tree.resolve(user.location) or user.location)
        found = loader.find(f"{folder}/{name}", user) or python.find(name, user)
        return Link(name, found.file, found.found_by) if found else None
    return None


def missing_libraries(
    loads: list[Loaded], parts: list[tuple[Loaded, Link]], loader: Loader, python: Python
) -> Iterator[Missing]:
    """The driver's libraries are left to the rules about the driver."""
    # A part finds the library that opens it, and its fellow parts, loaded already.
    family = {file for user, link in parts for file in (user.file, link.file) if file}
    met = {(link.file, file.library_name) for _, link in parts if link.file for file in family}
    for user, link in [*((each, link) for each in loads for link in each.links), *parts]:
        file, name = user.file, link.name
        if (link.file and link.found_by.kind != "shipped-elsewhere") or (file, name) in met:
            continue
        met.add((file, name))
        is_the_systems = name in GLIBC_LIBRARIES and not loader.environment.is_machine
        if is_the_systems or driver_library(name) or loader.obstacle(name, user):
            continue
        entries = () if file.package else file.binary.run_path
        folders = loader.run_path(file, user.location, [e for e in entries if "ORIGIN" in e])
        searched = loader.run_path(file, user.location, entries)
        yield Missing(
            file,
            name,
            name not in file.binary.needed and any(link is part for _, part in parts),
            next(iter(python.copies(name, file)), None),
            _dangling(name, [*searched, *loader.environment.library_path], loader),
            _other_release(name, file, loader, python),
            tuple(os.path.normpath(f) for f in folders if loader.tree.resolve(f) is None),
        )


def _dangling(name: str, folders: list[str], loader: Loader) -> tuple[str, str] | None:
    tree = loader.tree
    for folder in filter(None, map(tree.resolve, folders)):
        path = tree.on_disk(f"{folder}/{name}")
        if os.path.islink(path) and not tree.resolve(f"{folder}/{name}"):
            return f"{folder}/{name}", os.readlink(path)
    return None


def _other_release(
    name: str, user: File, loader: Loader, python: Python
) -> tuple[Distribution, str] | None:
    package = user.owner
    if isinstance(package, Distribution) and re.search(r"\.so\.\d", name):
        for other in filter(None, map(loader.tree.find, python.releases(name, package.place))):
            holder = other.owner
            is_required = holder in python.required_by(package)
            if isinstance(holder, Distribution) and is_required and other.library_name != name:
                return holder, other.library_name
    return None
