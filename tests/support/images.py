"""Images for the tests. Real tools make them, from layers that a test writes member by member."""

import io
import os
import tarfile
from pathlib import Path
from typing import NamedTuple

from support.elves import sh
from support.parts import conda_prefix

ELF = b"\x7fELF"
FOLDER = None


class HardLink(NamedTuple):
    target: str


def layer(path, members, form=tarfile.PAX_FORMAT):
    """`members` maps a name to bytes, a file, FOLDER, a HardLink or a symbolic link's target."""
    with tarfile.open(path, "w", format=form) as tar:
        for name, content in members.items():
            info, data = tarfile.TarInfo(name), b""
            info.mode = 0o755
            if content is FOLDER:
                info.type = tarfile.DIRTYPE
            elif isinstance(content, HardLink):
                info.type, info.linkname = tarfile.LNKTYPE, content.target
            elif isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
            else:
                data = content if isinstance(content, bytes) else content.read_bytes()
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def oci_layout(path, *layers, tag="v1", variables=(), architecture=None):
    """Each layer is a tar file, a folder, or the members for `layer`."""
    image = f"--image={path}:{tag}"
    if not path.exists():
        sh("umoci", "init", "--layout", path)
    sh("umoci", "new", image)
    for each in layers:
        tar = path.with_name("layer.tar")
        if isinstance(each, dict):
            layer(tar, each)
        elif each.is_dir():
            sh("tar", "-C", each, "-cf", tar, ".")
        else:
            tar = each
        sh("umoci", "raw", "add-layer", image, tar)
    options = [f"--config.env={setting}" for setting in variables]
    if architecture:
        options.append(f"--architecture={architecture}")
    if options:
        sh("umoci", "config", image, *options)
    return path


def skopeo_copy(source, destination, *options):
    sh("skopeo", "--insecure-policy", "copy", "--quiet", *options, source, destination)


def docker_archive(path, layout, tag="v1"):
    skopeo_copy(f"oci:{layout}:{tag}", f"docker-archive:{path}:example/app:{tag}")
    return path


def umoci_unpack(layout, tag="v1"):
    root = layout.with_name(f"{layout.name}-root")
    sh("umoci", "raw", "unpack", "--rootless", f"--image={layout}:{tag}", root)
    return root


def squashfs(path, folder, *options):
    sh("mksquashfs", folder, path, "-noappend", "-quiet", "-processors", "1", *options)
    return path


def apptainer(*arguments, folder):
    tools = conda_prefix("apptainer=1.4.5") / "bin"
    variables = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "APPTAINER_CACHEDIR": str(folder / "cache"),
    }
    return sh(tools / "apptainer", *arguments, env=os.environ | variables, cwd=folder)


def follow(root, path):
    """Where a path leads when `root` is /, as the kernel would have it; None if nowhere."""
    done, left, links = [], path.split("/"), 0
    while left:
        name = left.pop(0)
        place = Path(root, *done, name)
        if name in ("", ".", ".."):
            done = done[:-1] if name == ".." else done
        elif place.is_symlink():
            target, links = os.readlink(place), links + 1
            done, left = [] if target.startswith("/") else done, target.split("/") + left
            if links > 40:
                return None
        elif place.is_dir() or (place.exists() and not left):
            done.append(name)
        else:
            return None
    return "/".join(done)


def code_in(root):
    """Each folder and ELF file, and each link that leads to one, by path."""

    def shown(place):
        if place.is_dir():
            return "folder"
        content = place.read_bytes() if place.is_file() else b""
        return content if content.startswith(ELF) else None

    found = {}
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = os.path.relpath(f"{folder}/{name}", root)
            real = follow(root, path)
            if real is not None and (content := shown(Path(root, real))):
                found[path] = real, content
    return found
