"""An image as a folder that holds what the checks read of it."""

import errno
import posixpath
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass

from buildcfg.elf.blob import Corrupt
from buildcfg.elf.parallel import Progress
from buildcfg.errors import InputError
from buildcfg.sources.image.layer import Contents
from buildcfg.sources.image.names import ImageName
from buildcfg.sources.image.oci import read_oci
from buildcfg.sources.image.scratch import Scratch
from buildcfg.sources.image.squashfs import read_squashfs
from buildcfg.sources.image.store import Store
from buildcfg.sources.image.tree import Tree


@dataclass(frozen=True)
class Image:
    """Its folder lasts as long as this object does."""

    name: ImageName
    root: str
    variables: dict[str, str]
    """Those of an OCI or Docker configuration. Other images have theirs in files."""
    scratch: Scratch

    def shown(self, text: str) -> str:
        """A path on disk, or a sentence that has one, as it reads inside the image."""
        return text.replace(f"{self.root}/", "/").replace(self.root, "/")


def unpack(
    name: ImageName,
    paths: Iterable[str] = (),
    arch: str | None = None,
    progress: Progress = lambda _: None,
) -> Image:
    """`paths` are kept whatever they hold, and `arch` chooses among images for several CPUs."""
    scratch = Scratch()
    try:
        kept = {posixpath.basename(path) for path in paths}
        variables = _unpack(name, scratch.path, kept, arch, progress)
    except BaseException as error:
        scratch.remove()
        if isinstance(error, Corrupt | OSError):
            raise InputError(f"{name.path}: {_reason(error)}") from error
        raise
    return Image(name, f"{scratch.path}/root", variables, scratch)


def _unpack(
    name: ImageName, folder: str, kept: set[str], arch: str | None, progress: Progress
) -> dict[str, str]:
    contents = Contents(f"{folder}/contents", kept)
    if name.form == "oci":
        layers, variables = read_oci(Store(name.path, contents, progress), name.tag, arch)
    elif name.tag:
        raise Corrupt(f"it holds one image, so :{name.tag} means nothing; a path starts with :/")
    else:
        layers, variables = [read_squashfs(name.path, contents, progress)], {}
    tree = Tree(contents)
    for layer in layers:
        tree.apply(layer)
    if not tree.missing:
        tree.write(f"{folder}/root")
        return variables
    # A stream gives a file's content under its first name only, before its other names are known.
    more = {posixpath.basename(path) for path in tree.missing} - kept
    if not more:
        raise Corrupt(f"corrupt: a hard link names /{min(tree.missing)}, which is not a file in it")
    contents.discard()
    return _unpack(name, folder, kept | more, arch, lambda _: None)


def _reason(error: Corrupt | OSError) -> str:
    if isinstance(error, Corrupt):
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"cannot be unpacked in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room for the image's binaries."
        )
    return f"cannot be read: {error.strerror or error}"
