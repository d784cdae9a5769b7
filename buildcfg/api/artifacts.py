"""Paths to an Artifact."""

import os
from collections.abc import Iterable

from buildcfg.elf.parallel import Progress, ReadOptions
from buildcfg.errors import InputError
from buildcfg.facts.linkers import Linker
from buildcfg.loader import Environment, Systems
from buildcfg.needs.artifact import Artifact
from buildcfg.sources.inputs import Inputs, read_inputs
from buildcfg.target import Target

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


def read_artifacts(paths: Paths, options: ReadOptions) -> Inputs:
    """Raises InputError where there is nothing to check and no bad file to explain that."""
    names = path_list(paths)
    inputs = read_inputs(names, options)
    if not (inputs.files or inputs.unreadable or any(p.files for p in inputs.packages)):
        where = ", ".join(names) or "an empty list of paths"
        raise InputError(f"nothing to check: no ELF file or static archive in {where}")
    return inputs


def examine(
    paths: Paths, search: Paths, options: ReadOptions, target: Target, linker: Linker | None = None
) -> Artifact:
    folders = []
    for folder in path_list(search):
        if not os.path.isdir(folder):
            raise InputError(f"--search {folder}: not a folder")
        if not os.access(folder, os.R_OK | os.X_OK):
            raise InputError(f"--search {folder}: cannot be read: Permission denied")
        folders += [os.path.abspath(os.path.join(folder, below)) for below in ("", "lib", "lib64")]
    environment = Environment(search=tuple(folders), systems=Systems(glibc=target.glibc))
    return Artifact(read_artifacts(paths, options), environment, linker=linker)
