"""Paths to an Artifact."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from buildcfg.elf.parallel import Progress, ReadOptions
from buildcfg.errors import InputError
from buildcfg.facts.cpus import LEVELS
from buildcfg.facts.linkers import Linker
from buildcfg.sources.image.names import ImageName, image_name
from buildcfg.sources.inputs import Inputs, read_inputs
from buildcfg.target import Target

if TYPE_CHECKING:
    from buildcfg.loader import Environment
    from buildcfg.needs.artifact import Artifact
    from buildcfg.sources.image.unpack import Image

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def path_list(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def read_options(jobs: int | None, progress: Progress | None) -> ReadOptions:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    return ReadOptions(jobs, progress) if progress else ReadOptions(jobs)


def images_among(arguments: Iterable[str]) -> dict[str, ImageName]:
    return {argument: name for argument in arguments if (name := image_name(argument))}


def read_artifacts(paths: Paths, options: ReadOptions, image: Image | None = None) -> Inputs:
    """Raises InputError where there is nothing to check and no bad file to explain that."""
    names = path_list(paths)
    if image:
        from buildcfg.api.images import read_with_image

        inputs = read_with_image(image, names, options)
        names = [f"{image.name.label}:{image.shown(name)}" for name in names]
    else:
        inputs = read_inputs(names, options)
    if not (inputs.files or inputs.unreadable or any(p.files for p in inputs.packages)):
        where = ", ".join(names) or "an empty list of paths"
        raise InputError(f"nothing to check: no ELF file or static archive in {where}")
    return inputs


def examine(
    paths: Paths, search: Paths, options: ReadOptions, target: Target, linker: Linker | None = None
) -> Artifact:
    """With an image among the paths or the search folders, the loader's search is the image's."""
    names, folders = path_list(paths), path_list(search)
    image = None
    if named := images_among([*names, *folders]):
        from buildcfg.api.images import in_image, open_image

        image = open_image(list(named.values()), (), target.arch, options)
        names = [in_image(image, named[name].inside) if name in named else name for name in names]
        folders = [os.path.join("/", named[f].inside if f in named else f) for f in folders]
    for folder in folders:
        _require_folder(folder, in_image(image, folder) if image else folder)
    inputs = read_artifacts(names, options, image)

    from buildcfg.needs.artifact import Artifact

    environment = _environment(image, folders, target)
    return Artifact(inputs, environment, image.root if image else "/", linker)


def _environment(image: Image | None, folders: Sequence[str], target: Target) -> Environment:
    from buildcfg.loader import Environment, Systems

    environment = Environment(systems=Systems(glibc=target.glibc))
    if image:
        from buildcfg.api.images import machine_of

        environment = machine_of(image).environment
    level = (target.cpu and target.cpu.level) or LEVELS[0]
    systems = environment.systems._replace(cpu_levels=LEVELS[LEVELS.index(level) :])
    return replace(environment, search=_searched(folders), systems=systems)


def _require_folder(folder: str, on_disk: str) -> None:
    if not os.path.isdir(on_disk):
        raise InputError(f"--search {folder}: not a folder")
    if not os.access(on_disk, os.R_OK | os.X_OK):
        raise InputError(f"--search {folder}: cannot be read: Permission denied")


def _searched(folders: Sequence[str]) -> tuple[str, ...]:
    below = ("", "lib", "lib64")
    return tuple(os.path.abspath(os.path.join(each, name)) for each in folders for name in below)
