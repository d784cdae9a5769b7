"""The system that `doctor` looks at, and the files to run on it: this one, a folder or an image."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from buildcfg.api.artifacts import images_among, read_artifacts
from buildcfg.elf.parallel import ReadOptions
from buildcfg.errors import InputError
from buildcfg.profile import Profile
from buildcfg.sources.image.names import ImageName
from buildcfg.sources.inputs import Inputs
from buildcfg.target.disk import Disk
from buildcfg.target.machine import Machine, read_machine
from buildcfg.target.stand_in import with_stand_in

if TYPE_CHECKING:
    from buildcfg.sources.image.unpack import Image


def read_system(
    paths: list[str],
    root: str,
    variables: Mapping[str, str],
    profile: Profile,
    options: ReadOptions,
) -> tuple[Machine, Inputs]:
    image = here = None
    if named := images_among([root, *paths]):
        image, machine, names = _open(named, paths, root, profile.arch, options)
        if root not in named:
            # An image that is named as a path is to run here.
            here = read_machine(root, variables)
    else:
        machine = read_machine(root, variables)
        names = list(map(Disk(machine.root).locate, paths))
    if machine.root != "/":
        machine = replace(machine, mounted=_outside(machine.root, names))
    machine = with_stand_in(machine, profile, here)
    options = options._replace(cpu_level=bool(machine.cpu or profile.cpu))
    return machine, read_artifacts(names, options, image) if names else Inputs(image=image)


def _open(
    named: Mapping[str, ImageName],
    paths: list[str],
    root: str,
    arch: str | None,
    options: ReadOptions,
) -> "tuple[Image, Machine, list[str]]":
    """The image, and where each of the paths lies on disk."""
    from buildcfg.api.images import in_image, machine_of, open_image

    if root in named and named[root].inside:
        raise InputError(f"--root {root}: name the image here, and the path in it as an argument")
    image = open_image(list(named.values()), paths, arch, options)

    def on_disk(path: str) -> str:
        if path in named:
            return in_image(image, named[path].inside)
        is_this_machines = root not in named or (not os.path.isabs(path) and os.path.exists(path))
        return path if is_this_machines else in_image(image, path)

    return image, machine_of(image), list(map(on_disk, paths))


def _outside(root: str, paths: Sequence[str]) -> tuple[str, ...]:
    found = filter(os.path.exists, paths)
    return tuple(path for path in found if not f"{os.path.realpath(path)}/".startswith(f"{root}/"))
