"""A damaged image is refused with the cause, and nothing is left behind or written elsewhere."""

import gc
import json
import os
import random
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from buildcfg.errors import InputError
from buildcfg.sources.image.names import image_name
from buildcfg.sources.image.unpack import unpack
from support.elves import sh
from support.images import ELF, HardLink, code_in, docker_archive, oci_layout, squashfs

MEMBERS = {"usr/lib/libx.so": ELF + random.Random(0).randbytes(20_000).hex().encode()}


def refusal(path):
    with pytest.raises(InputError) as caught:
        unpack(image_name(str(path)))
    return str(caught.value)


def largest_blob(layout):
    return max(layout.glob("blobs/*/*"), key=lambda path: path.stat().st_size)


def test_a_damaged_or_missing_layer_is_named(tmp_path, scratch):
    layout = oci_layout(tmp_path / "layout", {"first": ELF}, MEMBERS)
    blob = largest_blob(layout)
    content = blob.read_bytes()
    named = f"{layout}: layer 2 of 2 (blobs/sha256/{blob.name}): "
    blob.write_bytes(content[:-2000])
    assert refusal(layout).startswith(named + "truncated")
    # A whole layer, but another one.
    blob.write_bytes(bytes(1024))
    assert refusal(layout).startswith(named + "corrupt: its content does not have the digest")
    blob.unlink()
    assert refusal(layout) == named + "it is missing"
    assert not os.listdir(scratch)


def one_file_images(folder):
    layout = oci_layout(folder / "layout", MEMBERS)
    archive = docker_archive(folder / "image.tar", layout)
    sh("gzip", "--keep", archive)
    (folder / "root/usr/lib").mkdir(parents=True)
    (folder / "root/usr/lib/libx.so").write_bytes(MEMBERS["usr/lib/libx.so"])
    return [archive, folder / "image.tar.gz", squashfs(folder / "image.sqsh", folder / "root")]


def test_damage_is_refused_or_changes_nothing(tmp_path):
    chance, damaged, refused = random.Random(1), tmp_path / "damaged", 0
    for path in one_file_images(tmp_path):
        whole = unpack(image_name(str(path)))
        for _ in range(25):
            content = bytearray(path.read_bytes())
            at = chance.randrange(len(content))
            flipped = bytes([content[at] ^ 1 << chance.randrange(8)]) + content[at + 1 :]
            content[at:] = chance.choice([b"", bytes(len(content) - at), flipped])
            damaged.write_bytes(content)
            try:
                if name := image_name(str(damaged)):
                    image = unpack(name)
                    assert code_in(image.root) == code_in(whole.root)
            except InputError:
                refused += 1
    assert refused > 40


@pytest.mark.parametrize("index", ["", "[]", '{"manifests": [1]}', '{"manifests": []}'])
def test_a_malformed_index(tmp_path, index):
    layout = oci_layout(tmp_path / "layout", MEMBERS)
    (layout / "index.json").write_text(index)
    assert any(cause in refusal(layout) for cause in ("not JSON", "malformed", "no Linux image"))


def test_no_name_leads_out_of_the_image(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "libhost.so").write_bytes(ELF)
    assert "outside the image" in refusal(oci_layout(tmp_path / "a", {"../../libx.so": ELF}))
    linked = {"libx.so": HardLink(str(outside / "libhost.so"))}
    assert "which is not a file in it" in refusal(oci_layout(tmp_path / "b", linked))

    links = {"absolute": str(outside), "up": "../" * 20 + str(outside), "top": "/", "s": "top/.."}
    through = {"absolute/libx.so": ELF, "up/liby.so": ELF, "absolute/.wh.libhost.so": b""}
    image = unpack(image_name(str(oci_layout(tmp_path / "c", links, through))))
    assert os.listdir(outside) == ["libhost.so"]
    assert sorted(os.listdir(f"{image.root}/up")) == ["libx.so", "liby.so"]
    assert os.path.samefile(f"{image.root}/s", image.root)

    layout = oci_layout(tmp_path / "d", MEMBERS)
    (layout / "index.json").write_text(json.dumps({"manifests": [{"digest": "..:../outside"}]}))
    assert "outside the image" in refusal(layout)


@pytest.mark.parametrize(("size", "limit"), [(9 << 30, "8 GiB"), (1 << 40, "256 GiB unpacked")])
def test_a_size_past_the_limit_is_refused_from_its_header(tmp_path, size, limit):
    info = tarfile.TarInfo("libhuge.so")
    info.size = size
    (tmp_path / "huge.tar").write_bytes(info.tobuf(tarfile.GNU_FORMAT) + ELF + bytes(1 << 20))
    layout = oci_layout(tmp_path / "layout", tmp_path / "huge.tar")
    assert f"past the limit of {limit}" in refusal(layout)


def test_a_path_past_the_limit(tmp_path):
    assert "limit of 128" in refusal(oci_layout(tmp_path / "layout", {"a/" * 2000 + "b": ELF}))


def test_unsquashfs_is_missing_or_old(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    image = squashfs(tmp_path / "image.sqsh", tmp_path / "bin")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "needs unsquashfs, which is not on PATH. Install squashfs-tools" in refusal(image)
    old = tmp_path / "bin/unsquashfs"
    old.write_text("#!/bin/sh\necho 'unsquashfs version 4.3 (2014/05/12)'")
    old.chmod(0o755)
    assert "version 4.3, which is too old" in refusal(image)


def test_the_folder_goes_with_the_last_reference(tmp_path, scratch):
    image = unpack(image_name(str(oci_layout(tmp_path / "layout", MEMBERS))))
    assert Path(image.root).is_relative_to(scratch)
    del image
    gc.collect()
    assert not os.listdir(scratch)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(tmp_path, scratch, number):
    program = """
import sys, time
from buildcfg.sources.image.names import image_name
from buildcfg.sources.image.unpack import unpack
def slowly(_):
    for _ in range(1000):
        print("unpacking", flush=True)
        time.sleep(0.01)
unpack(image_name(sys.argv[1]), progress=slowly)
"""
    layout = oci_layout(tmp_path / "layout", MEMBERS)
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program, layout], **pipes) as process:
        process.stdout.readline()
        assert os.listdir(scratch)
        process.send_signal(number)
        assert process.wait() == -number
        if number == signal.SIGKILL:
            # Its stderr ends only when the process that cleans up has ended too.
            process.stderr.read()
        assert not os.listdir(scratch)
