"""Whether a path names an image, and which part of it."""

import os
import re
from typing import Literal, NamedTuple

from buildcfg.elf.blob import Corrupt
from buildcfg.sources.image import tar
from buildcfg.sources.image.streams import decompressed

Format = Literal["oci", "squashfs"]

# SquashFS; the same after the first line that Singularity 2 gave it; SIF.
_SQUASHFS = re.compile(rb"hsqs|#!.{1,40}\nhsqs|(?s:.{32})SIF_MAGIC")
_IN_AN_ARCHIVE = re.compile(
    r"(\./)?(blobs/sha\d+/.*|oci-layout|(index|manifest)\.json|repositories"
    r"|(sha256:)?[0-9a-f]{64}(/.*|\.json|\.tar(\.\w+)?)?)"
)


class ImageName(NamedTuple):
    """`PATH[:TAG][:/FOLDER]`."""

    path: str
    form: Format
    tag: str = ""
    """Which of several images in one layout or archive."""
    inside: str = ""
    """A file or folder in the image."""

    @property
    def label(self) -> str:
        return f"{self.path}:{self.tag}" if self.tag else self.path


def image_name(argument: str) -> ImageName | None:
    """None for a path that is no image. A file's own name may have colons, so longer ones win."""
    ends = [len(argument), *(colon.start() for colon in re.finditer(":", argument))]
    for end in sorted(ends, reverse=True):
        if os.path.lexists(path := argument[:end]):
            tag, has_path, inside = argument[end:].partition(":/")
            form = image_format(path)
            return ImageName(path, form, tag[1:], has_path[1:] + inside) if form else None
    return None


def image_format(path: str) -> Format | None:
    """By content, since people give images any name."""
    if os.path.isdir(path):
        is_saved = all(os.path.isfile(f"{path}/{n}") for n in ("manifest.json", "repositories"))
        return "oci" if is_saved or os.path.isfile(f"{path}/oci-layout") else None
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            if _SQUASHFS.match(file.peek(64)):
                return "squashfs"
            files = (each for each in tar.members(decompressed(file)) if each.kind != "folder")
            first = next(files, None)
    except (OSError, Corrupt):
        return None
    return "oci" if first and _IN_AN_ARCHIVE.fullmatch(first.name) else None
