"""The variables with which an image's programs start."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from buildcfg.sources.image.shell import Shell
from buildcfg.sources.image.shell_words import UNKNOWN
from buildcfg.target.disk import Disk

_APPTAINER_SCRIPTS = "/.singularity.d/env"
_OF_THE_LOADER = ("LD_LIBRARY_PATH", "LD_PRELOAD")
_MAX_SCRIPT_BYTES = 1 << 20


class ImageVariables(NamedTuple):
    values: dict[str, str]
    unknown: tuple[str, ...] = ()
    """The loader's variables and the commands whose effect only running the scripts would show."""


def image_variables(disk: Disk, yours: Mapping[str, str]) -> ImageVariables:
    """Those in Apptainer's scripts or in enroot's /etc/environment, with `yours` on top."""
    if not (scripts := [n for n in disk.names_in(_APPTAINER_SCRIPTS) if n.endswith(".sh")]):
        # enroot replaces ${NAME} with the variable of the host.
        own = {
            name: re.sub(r"\$\{(\w+)\}", lambda match: yours.get(match[1], ""), value)
            for name, value in disk.settings("/etc/environment").items()
        }
        return ImageVariables({**own, **yours})

    def read(path: str) -> str | None:
        content = disk.read(path, _MAX_SCRIPT_BYTES) if path.startswith("/") else None
        return None if content is None else os.fsdecode(content)

    shell = Shell(read, lambda path: path.startswith("/") and disk.exists(path))
    for name in scripts:
        shell.source(f"{_APPTAINER_SCRIPTS}/{name}")
    exported = shell.exported()
    own = {name: _known_part(value) for name, value in exported.items()}
    unknown = [name for name in _OF_THE_LOADER if UNKNOWN in exported.get(name, "")]
    # Apptainer passes no LD_LIBRARY_PATH in, so yours must not take the place of the image's.
    folders = filter(None, (each.get("LD_LIBRARY_PATH") for each in (own, yours)))
    values = {**own, **yours, "LD_LIBRARY_PATH": ":".join(folders)}
    return ImageVariables(values, (*unknown, *shell.not_followed))


def _known_part(value: str) -> str:
    return ":".join(part for part in value.split(":") if UNKNOWN not in part)
