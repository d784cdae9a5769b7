"""Each format gives the files that umoci or unsquashfs gives."""

import hashlib
import json
import os
import random
import shutil
import tarfile
from pathlib import Path

import pytest

from buildcfg.errors import InputError
from buildcfg.sources.image.names import image_name
from buildcfg.sources.image.unpack import unpack
from support.elves import sh
from support.images import (
    ELF,
    FOLDER,
    HardLink,
    apptainer,
    code_in,
    docker_archive,
    layer,
    oci_layout,
    skopeo_copy,
    squashfs,
    umoci_unpack,
)

LONG = "opt/" + "/".join(["a folder with a long name é"] * 6)
LAYERS = [
    {
        "usr/lib/libold.so.1": ELF + b"old",
        "usr/lib/libsame.so.1": ELF + b"first",
        "usr/lib/gone/deep/libx.so": ELF,
        "usr/bin/tool": ELF + b"tool",
        "usr/share/plugin": ELF + b"becomes text",
        "usr/share/readme": b"text",
        "lib": "usr/lib",
        "lib64": "/usr/lib",
        "opt/emptied/before": ELF,
        "opt/big": ELF + bytes(5 << 20),
        f"{LONG}/program": ELF + b"long",
    },
    {
        "usr/lib/.wh.libold.so.1": b"",
        "usr/lib/.wh.gone": b"",
        "opt/emptied/after": ELF + b"after",
        "opt/emptied/.wh..wh..opq": b"",
        "lib/libsame.so.1": ELF + b"second, through a link",
        "lib64": FOLDER,
        "lib64/.wh..wh..opq": b"",
        "lib64/ld.so": "/lib/../bin/tool",
        "usr/bin/twin": HardLink("usr/bin/tool"),
        "usr/bin/far": f"/{LONG}/program",
        "usr/share/plugin": b"text now",
    },
]


def unpacked(argument, **options):
    return unpack(image_name(str(argument)), **options)


def code_of(argument, **options):
    image = unpacked(argument, **options)
    return code_in(image.root)


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    path = tmp_path_factory.mktemp("image") / "layout"
    return oci_layout(path, *LAYERS, variables=["LD_LIBRARY_PATH=/opt/a=b"])


@pytest.fixture(scope="module")
def real_root(layout):
    return umoci_unpack(layout)


def as_zstd(layout, path):
    skopeo_copy(f"oci:{layout}:v1", f"oci:{path}:v1", "--dest-compress-format=zstd")


def as_oci_archive(layout, path):
    skopeo_copy(f"oci:{layout}:v1", f"oci-archive:{path}:v1")


def as_old_docker(layout, path):
    docker_archive(path, layout)


def as_unpacked_docker(layout, path):
    path.mkdir()
    sh("tar", "-C", path, "-xf", docker_archive(path.with_suffix(".tar"), layout))


def as_new_docker(layout, path):
    """Docker 25 and later: an OCI layout with uncompressed layers, and manifest.json beside it."""
    plain, folder = path.with_suffix(".plain"), path.with_suffix(".layout")
    skopeo_copy(f"oci:{layout}:v1", f"dir:{plain}", "--dest-decompress")
    skopeo_copy(f"dir:{plain}", f"oci:{folder}:v1", "--dest-oci-accept-uncompressed-layers")
    manifest = json.loads((plain / "manifest.json").read_text())
    config, *layers = (
        "blobs/" + each["digest"].replace(":", "/")
        for each in [manifest["config"], *manifest["layers"]]
    )
    (folder / "manifest.json").write_text(json.dumps([{"Config": config, "Layers": layers}]))
    sh("tar", "-C", folder, "-cf", path, "blobs", "index.json", "manifest.json", "oci-layout")


@pytest.mark.parametrize(
    ("convert", "compressor"),
    [
        (shutil.copytree, None),
        (as_zstd, None),
        (as_oci_archive, None),
        (as_oci_archive, "gzip"),
        (as_old_docker, None),
        (as_old_docker, "gzip"),
        (as_old_docker, "xz"),
        (as_old_docker, "bzip2"),
        (as_unpacked_docker, None),
        (as_new_docker, None),
        (as_new_docker, "gzip"),
    ],
)
def test_layers_give_what_umoci_unpacks(layout, real_root, tmp_path, convert, compressor):
    path = tmp_path / "image"
    convert(layout, path)
    if compressor:
        sh(compressor, "-1", path)
        path = next(tmp_path.glob("image.*z*"))
    done = []
    image = unpacked(path, progress=done.append)
    assert code_in(image.root) == code_in(real_root)
    assert image.variables["LD_LIBRARY_PATH"] == "/opt/a=b"
    assert sum(done) == pytest.approx(1)


@pytest.mark.parametrize("compression", ["gzip", "lzo", "zstd"])
def test_squashfs_gives_the_folder_it_was_made_from(real_root, tmp_path, compression):
    root = Path(shutil.copytree(real_root, tmp_path / "root", symlinks=True))
    for name in ["#", 'a "b" \\c', "line\nbreak", "x R 1 644 0 0 1 1"]:
        (root / "opt" / name).write_bytes(ELF + name.encode())
    os.link(root / 'opt/a "b" \\c', root / "usr/second name")
    (root / "opt/with holes").write_bytes(ELF + bytes(400_000) + b"end")
    device = ("-p", "null c 666 0 0 1 3")
    path = squashfs(tmp_path / "image.sqsh", root, "-comp", compression, *device)
    done = []
    assert code_of(path, progress=done.append) == code_in(root)
    assert sum(done) == pytest.approx(1)


@pytest.mark.parts
def test_sif_gives_the_folder_it_was_made_from(real_root, tmp_path):
    apptainer("build", "image.sif", real_root, folder=tmp_path)
    found = code_of(tmp_path / "image.sif")
    real = code_in(real_root)
    assert found.items() >= real.items()
    # Apptainer adds its own folders and mount points.
    assert {found[path][1] for path in found.keys() - real.keys()} == {"folder"}

    (tmp_path / "overlay").write_bytes(bytes(4096))
    partition = ["--datatype=4", "--parttype=4", "--partfs=2", "--partarch=2"]
    apptainer("sif", "add", *partition, "image.sif", "overlay", folder=tmp_path)
    with pytest.raises(InputError, match="overlay partition"):
        unpacked(tmp_path / "image.sif")


def random_layers(chance):
    """Layers that change a few names over and over. A folder is listed before what it holds."""
    names = ["a", "b", "c"]

    def members(folder, depth):
        for name in chance.sample(names, chance.randint(1, 3)):
            path = folder + name
            match chance.choice(["folder"] * depth * 2 + ["elf", "elf", "text", "link", "delete"]):
                case "folder":
                    yield path, FOLDER
                    if chance.random() < 0.2:
                        yield f"{path}/.wh..wh..opq", b""
                    yield from members(f"{path}/", depth - 1)
                case "elf":
                    yield path, ELF + chance.randbytes(4)
                case "text":
                    yield path, b"text"
                case "link":
                    steps = chance.choices([*names, ".."], k=chance.randint(1, 3))
                    yield path, chance.choice(["", "/"]) + "/".join(steps)
                case "delete":
                    yield f"{folder}.wh.{name}", b""

    return [dict(members("", 3)) for _ in range(4)]


@pytest.mark.parametrize("seed", range(12))
def test_random_layers_give_what_umoci_unpacks(tmp_path, seed):
    layout = oci_layout(tmp_path / "layout", *random_layers(random.Random(seed)))
    image = unpacked(layout)
    assert code_in(image.root) == code_in(umoci_unpack(layout))
    for path in Path(image.root).rglob("*"):
        assert f"{os.path.realpath(path)}/".startswith(f"{image.root}/")


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_in_each_tar_format(tmp_path, form):
    members = {f"{LONG}/program": ELF, "link": f"{LONG[:90]}/.."}
    layout = oci_layout(tmp_path / "layout", layer(tmp_path / "one.tar", members, form))
    assert code_of(layout) == code_in(umoci_unpack(layout))


def test_only_what_the_checks_read_is_written(tmp_path):
    site = "opt/venv/lib/python3.12/site-packages"
    read = [f"{site}/x-1.dist-info/RECORD", f"{site}/x/a.py", "etc/ld.so.cache", "lib/libc.so"]
    unread = [f"{site}/x/a.pyc", "usr/include/a.h", "models/weights.bin"]
    image = unpacked(oci_layout(tmp_path / "layout", dict.fromkeys(read + unread, b"some text")))
    files = [path for path in Path(image.root).rglob("*") if path.is_file()]
    assert {os.path.relpath(path, image.root) for path in files} == set(read)


def test_a_hard_link_to_a_file_that_was_not_kept(tmp_path):
    members = {"store/0123": b"NAME=x", "etc/os-release": HardLink("store/0123")}
    image = unpacked(oci_layout(tmp_path / "layout", members))
    assert Path(image.root, "etc/os-release").read_text() == "NAME=x"


def test_a_tag_chooses_among_images(tmp_path):
    path = oci_layout(tmp_path / "layout", {"one": ELF}, tag="v1")
    oci_layout(path, {"two": ELF}, tag="v2")
    assert set(code_of(f"{path}:v2")) == {"two"}
    with pytest.raises(InputError, match=r"several images; add :NAME .* v1, v2"):
        unpacked(path)
    with pytest.raises(InputError, match="no image named 'v3'; its names are: v1, v2"):
        unpacked(f"{path}:v3")


def test_the_cpu_chooses_among_images(tmp_path):
    path = oci_layout(tmp_path / "layout", {"intel": ELF}, tag="a", architecture="amd64")
    oci_layout(path, {"arm": ELF}, tag="b", architecture="arm64")
    assert set(code_of(path, arch="aarch64")) == {"arm"}
    assert set(code_of(path, arch="x86_64")) == {"intel"}


def test_what_is_an_image(layout, tmp_path):
    archive = docker_archive(tmp_path / "app.tar", layout).rename(tmp_path / "app:1.tar")
    assert image_name(f"{archive}:example/app:v1:/opt")[2:] == ("example/app:v1", "/opt")
    assert code_of(f"{archive}:app:v1")
    sources = layer(tmp_path / "sources.tar", {"project/README": b"text"})
    for other in (sources, tmp_path, tmp_path / "absent:v1", f"{tmp_path}:/opt", "/dev/null"):
        assert image_name(str(other)) is None


def test_an_index_with_an_attestation_and_an_image_that_was_not_pulled(tmp_path):
    """As Docker saves an image for several CPUs when containerd stores it."""
    path = oci_layout(tmp_path / "layout", {"pulled": ELF})
    oci_layout(path, {"statement": ELF}, tag="attestation")
    sh("umoci", "config", f"--image={path}:attestation", "--os=unknown", "--architecture=unknown")
    index = json.loads((path / "index.json").read_text())
    listed = [{**each, "annotations": {}} for each in index["manifests"]]
    inner = json.dumps({"manifests": [*listed, {"digest": "sha256:" + "0" * 64}]}).encode()
    digest = hashlib.sha256(inner).hexdigest()
    (path / "blobs/sha256" / digest).write_bytes(inner)
    name = {"io.containerd.image.name": "example.org/team/app:1"}
    index["manifests"] = [{"digest": f"sha256:{digest}", "annotations": name}]
    (path / "index.json").write_text(json.dumps(index))
    assert set(code_of(path)) == set(code_of(f"{path}:app:1")) == {"pulled"}


def test_squashfs_after_a_first_line(real_root, tmp_path):
    content = squashfs(tmp_path / "image.sqsh", real_root).read_bytes()
    (tmp_path / "image.simg").write_bytes(b"#!/usr/bin/env run-singularity\n" + content)
    assert code_of(tmp_path / "image.simg") == code_in(real_root)
