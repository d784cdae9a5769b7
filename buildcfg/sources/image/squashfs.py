"""SquashFS files, alone or inside a SIF file, as one layer.

unsquashfs only decompresses: with `-pf` it prints a listing and then the content of every file.
So it writes nothing itself, and needs no rights to make devices or to set owners.
"""

import os
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator

from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.parallel import Progress
from buildcfg.elf.read import open_blob
from buildcfg.sources.image.layer import MAX_MEMBERS, MAX_UNPACKED_BYTES, Contents, Layer
from buildcfg.sources.image.streams import PIECE, Stream, watched
from buildcfg.sources.image.tar import Member

_INSTALL = "Install squashfs-tools 4.5 or later, from your distribution or from conda-forge."
# The layouts of `header` and `rawDescriptor` in Apptainer's `sif` package.
_SIF_HEADER = struct.Struct("<88xqq")
_SIF_DESCRIPTOR = struct.Struct("<i?12xqq168xii376x")
_PARTITION, _SQUASHFS, _PRIMARY, _OVERLAY = 0x4004, 1, 2, 4
_MAX_DESCRIPTORS = 10_000

_ENTRY = re.compile(
    rb"""((?:[^\\ ]|\\.)+)\ (?:
        L\ (?P<hardlink>.*)
      | S\ \d+\ \d+\ \d+\ \d+\ (?P<symlink>.*)
      | R\ \d+\ \d+\ \d+\ \d+\ (?P<size>\d+)\ (?P<offset>\d+)(?:\ \d)?
      | (?P<folder>D)\ [\d ]+
      | [BCI]\ [\d ]+[fs]?
    )\n""",
    re.VERBOSE | re.DOTALL,
)
_END_OF_LISTING = b"# START OF DATA - DO NOT MODIFY\n"


def read_squashfs(path: str, contents: Contents, progress: Progress) -> Layer:
    with open_blob(path) as file:
        head = file.peek(0, 64)
        offset = _sif_partition(file) if b"SIF_MAGIC" in head else head.find(b"hsqs")
    # Its two queues would take 256 MiB each.
    options = ["-no-xattrs", "-no-progress", "-da", "16", "-fr", "16", "-o", str(offset)]
    command = [_unsquashfs(), *options, "-pf", "/dev/stdout", os.path.abspath(path)]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command,
            PIECE,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            pipesize=PIECE,
        ) as process,
    ):
        assert isinstance(process.stdout, Stream)
        try:
            layer = _read_output(process.stdout, contents, progress)
            process.stdout.read(PIECE)
            if process.wait():
                raise Corrupt(f"unsquashfs ended with status {process.returncode}")
            return layer
        except Corrupt as error:
            errors.seek(0)
            said = " ".join(os.fsdecode(errors.read(400)).split())
            raise Corrupt(f"unsquashfs cannot read it: {said}" if said else str(error)) from error
        finally:
            process.kill()


def _unsquashfs() -> str:
    if not (program := shutil.which("unsquashfs")):
        raise Corrupt(f"reading it needs unsquashfs, which is not on PATH. {_INSTALL}")
    banner = subprocess.run([program, "-version"], capture_output=True, check=False).stdout
    version = re.search(rb"version (\d+)\.(\d+)", banner)
    if version and (int(version[1]), int(version[2])) < (4, 5):
        raise Corrupt(f"{program} is {version[0].decode()}, which is too old. {_INSTALL}")
    return program


def _sif_partition(file: Blob) -> int:
    """The offset of the root file system."""
    count, start = _SIF_HEADER.unpack(file.read(0, _SIF_HEADER.size, "SIF header"))
    if count > _MAX_DESCRIPTORS:
        raise Corrupt(f"past the limit of {_MAX_DESCRIPTORS:,} SIF descriptors")
    table = file.read(start, count * _SIF_DESCRIPTOR.size, "SIF descriptor table")
    partitions = {
        role: (system, offset, size)
        for kind, is_used, offset, size, system, role in _SIF_DESCRIPTOR.iter_unpack(table)
        if is_used and kind == _PARTITION
    }
    if _OVERLAY in partitions:
        raise Corrupt("it has an overlay partition, whose changes to the files cannot be read")
    if _PRIMARY not in partitions:
        raise Corrupt("it has no system partition; data images and OCI-SIF files are not read")
    system, offset, size = partitions[_PRIMARY]
    if system != _SQUASHFS:
        raise Corrupt("its system partition is encrypted, or is not SquashFS")
    return file.part(offset, size, "system partition").start


def _read_output(output: Stream, contents: Contents, progress: Progress) -> Layer:
    # The listing comes before any content and may be long, so it waits on disk.
    with tempfile.TemporaryFile() as listing:
        total = 0
        for count, entry in enumerate(_entries(output)):
            if entry["size"] and int(entry["offset"]) != total:
                raise Corrupt("corrupt: unsquashfs lists its files out of order")
            total += int(entry["size"] or 0)
            if count > MAX_MEMBERS or total > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 30} GiB unpacked"
                raise Corrupt(f"past the limit of {limits}")
            listing.write(entry[0])
        listing.write(_END_OF_LISTING)
        listing.seek(0)
        output.readline()
        content = watched(output, lambda piece: progress(len(piece) / (total or 1)))
        return contents.read_layer(map(_member, _entries(listing)), content)


def _entries(lines: Iterable[bytes]) -> Iterator[re.Match[bytes]]:
    start, follows_link = b"", False
    for line in lines:
        if line == _END_OF_LISTING:
            return
        if entry := _ENTRY.fullmatch(start + line):
            yield entry
            start, follows_link = b"", bool(entry["symlink"] or entry["hardlink"])
        elif (follows_link and line != b"#\n") or len(start) > 4096:
            # A link's target is printed as it is, so this line could be its end or a name's start.
            raise Corrupt(f"a name or link with a line break cannot be read, at {line[:80]!r}")
        else:
            start += line
    raise Corrupt("truncated or corrupt: unsquashfs did not list its files")


def _member(entry: re.Match[bytes]) -> Member:
    name = _unescaped(entry[1])
    if entry["size"]:
        return Member(name, "file", int(entry["size"]))
    if entry["symlink"]:
        return Member(name, "symlink", target=os.fsdecode(entry["symlink"]))
    if entry["hardlink"]:
        return Member(name, "hardlink", target=_unescaped(entry["hardlink"]))
    return Member(name, "folder" if entry["folder"] else "other")


def _unescaped(name: bytes) -> str:
    return os.fsdecode(re.sub(rb"(?s)\\(.)", rb"\1", name) if b"\\" in name else name)
