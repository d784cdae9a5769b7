"""Paths to a Subject."""

import os
from collections.abc import Iterable

from buildcfg.elf.parallel import Progress
from buildcfg.errors import InputError
from buildcfg.facts.linkers import Linker
from buildcfg.loader import Environment
from buildcfg.requirements import Subject
from buildcfg.sources.inputs import Inputs, read_inputs

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def path_list(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def read_artifacts(paths: Paths, progress: Progress | None = None) -> Inputs:
    """Raises InputError where there is nothing to check and no bad file to explain that."""
    names = path_list(paths)
    inputs = read_inputs(names, progress or (lambda _: None))
    if not (inputs.files or inputs.unreadable or any(p.files for p in inputs.packages)):
        where = ", ".join(names) or "an empty list of paths"
        raise InputError(f"nothing to check: no ELF file or static archive in {where}")
    return inputs


def examine(
    paths: Paths, search: Paths = (), progress: Progress | None = None, linker: Linker | None = None
) -> Subject:
    folders = []
    for folder in path_list(search):
        if not os.path.isdir(folder):
            raise InputError(f"--search {folder}: not a folder")
        folders += [os.path.abspath(os.path.join(folder, below)) for below in ("", "lib", "lib64")]
    environment = Environment(search=tuple(folders))
    return Subject(read_artifacts(paths, progress), environment, linker=linker)
