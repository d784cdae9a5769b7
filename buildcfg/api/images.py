"""Images among the paths that a user names."""

import os
from collections.abc import Sequence
from dataclasses import replace

from buildcfg.elf.parallel import ReadOptions
from buildcfg.errors import InputError
from buildcfg.findings import Unreadable
from buildcfg.sources.image.names import ImageName
from buildcfg.sources.image.unpack import Image, unpack
from buildcfg.sources.inputs import Inputs, read_inputs
from buildcfg.target.machine import Machine, read_machine

_SHARE_OF_UNPACKING = 0.8


def open_image(
    names: Sequence[ImageName], paths: Sequence[str], arch: str | None, options: ReadOptions
) -> Image:
    """The one image that all the names mean. `paths` may be looked for in it."""
    if len({(os.path.realpath(name.path), name.tag) for name in names}) > 1:
        listed = ", ".join(dict.fromkeys(name.label for name in names))
        raise InputError(
            f"{listed}: each image is a system of its own, so check one at a time, "
            "or give them to `buildcfg matrix`"
        )
    wanted = [*paths, *(name.inside for name in names)]
    return unpack(names[0], wanted, arch, lambda done: options.progress(done * _SHARE_OF_UNPACKING))


def in_image(image: Image, path: str) -> str:
    """Where a path of the image lies on disk."""
    # Its links cannot lead out of it, but `..` could.
    on_disk = (image.root + os.path.normpath(f"/{path.lstrip('/')}")).rstrip("/")
    if not os.path.exists(on_disk):
        hint = "; give a relative path to mean this machine's" if os.path.exists(path) else ""
        raise InputError(f"{path}: not in the image {image.name.label}{hint}")
    return on_disk


def machine_of(image: Image) -> Machine:
    """Only the image's own variables count, as in a container."""
    machine = read_machine(image.root, image.variables, are_all=image.name.form == "oci")
    return replace(machine, image=image.name.label)


def read_with_image(image: Image, disk_paths: Sequence[str], options: ReadOptions) -> Inputs:
    def shown(entries: list[Unreadable]) -> list[Unreadable]:
        return [Unreadable(image.shown(each.path), image.shown(each.reason)) for each in entries]

    rest = options._replace(
        progress=lambda done: options.progress(done * (1 - _SHARE_OF_UNPACKING))
    )
    inputs = read_inputs(disk_paths, rest)
    unreadable, skipped = shown(inputs.unreadable), shown(inputs.skipped)
    return replace(inputs, unreadable=unreadable, skipped=skipped, image=image)
