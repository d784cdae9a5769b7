"""The rows for images. Each may take 1.5 times as long as decompressing its layers."""

import json

import inputs

from support.elves import sh
from support.images import docker_archive, oci_layout, squashfs
from support.parts import cached
from support.roots import Root

LIMIT = 1.5


def torch_layout():
    """A layer with a CUDA torch environment, whose few libraries are most of its size."""
    return _layout("torch", inputs.cuda_torch_environment().parent)


def conda_layout():
    """A layer with a conda prefix, which has thousands of small binaries."""
    return _layout("conda", inputs.science_prefix())


def _layout(name, environment):
    def fill(folder):
        folder.mkdir()
        tar = folder / "environment.tar"
        sh("tar", "-C", environment, "--transform", r"s,^\.,opt/env,S", "-cf", tar, ".")
        oci_layout(folder / "layout", _base_system(folder / "base"), tar)
        tar.unlink()

    return cached(f"{name} image", fill) / "layout"


def _base_system(folder):
    others = ["libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2"]
    root = Root(folder).remove("/proc", "/dev").system(*others, "libgcc_s.so.1", "libstdc++.so.6")
    return root.index().path


def gzipped_archive():
    def fill(folder):
        folder.mkdir()
        sh("gzip", "--fast", docker_archive(folder / "image.tar", conda_layout()))

    return cached("conda image, saved", fill) / "image.tar.gz"


def squashfs_file():
    def fill(folder):
        folder.mkdir()
        image = squashfs(folder / "image.sqsh", _base_system(folder / "base"))
        # A second run appends the prefix, as a folder of the root.
        sh("mksquashfs", inputs.science_prefix(), image, "-keep-as-directory", "-no-recovery")

    return cached("conda image, squashed", fill) / "image.sqsh"


def layers_of(layout):
    def blob(descriptor):
        return layout / "blobs" / descriptor["digest"].replace(":", "/")

    (manifest,) = json.loads((layout / "index.json").read_text())["manifests"]
    return [blob(layer) for layer in json.loads(blob(manifest).read_text())["layers"]]


def image_cases(verify, line):
    """`verify` and `line` are those of `cases`."""

    def against_gzip(image, *packed):
        return verify(
            image, "gzip -dc", line("gzip", "-dc", *packed or layers_of(image)), limit=LIMIT
        )

    def against_unsquashfs(image):
        return verify(image, "unsquashfs", line("unsquashfs", "-no-xattrs", image), limit=LIMIT)

    return {
        "image, OCI layout with torch": lambda: against_gzip(torch_layout()),
        "image, OCI layout with conda": lambda: against_gzip(conda_layout()),
        "image, docker save and gzip": lambda: against_gzip(gzipped_archive(), gzipped_archive()),
        "image, SquashFS": lambda: against_unsquashfs(squashfs_file()),
    }
