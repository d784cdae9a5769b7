"""One file, of whatever kind, to its record."""

import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from buildcfg.elf import archive, structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.linked import read_linked
from buildcfg.elf.objects import ObjectReader
from buildcfg.elf.records import Binary

HEAD_SIZE = 64
MAGICS = (structure.MAGIC, archive.MAGIC, archive.THIN_MAGIC)

# EM_CUDA, EM_INTELGT, EM_AMDGPU and EM_BPF: ELF files that no host loader or linker sees.
_DEVICE_MACHINES = (190, 205, 224, 247)
# Mach-O, both ways round and fat, and PE.
_OTHER_SYSTEMS = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ")


def is_binary(name: str, head: bytes) -> bool:
    """Whether to read a file that starts so. Raises Corrupt for a library that is none."""
    if head.startswith(MAGICS):
        return True
    if re.search(r"\.so(\.\d+)*$|(^|/)lib[^/]*\.a$", name) and not head.startswith(_OTHER_SYSTEMS):
        if head.startswith(b"version https://git-lfs"):
            raise Corrupt("a Git LFS pointer stands in place of the library")
        # Text may be a linker script. `._name` is the metadata that macOS adds to an archive.
        is_text = re.fullmatch(rb"[^\x00-\x08\x0e-\x1f\x7f]{8,}", head)
        if not is_text and not os.path.basename(name).startswith("._"):
            raise Corrupt("truncated or corrupt: it is named as a library but has no valid header")
    return False


def read_binary(file: Blob) -> Binary | None:
    """None for an ELF file or archive that holds no host code. Raises Corrupt."""
    try:
        return _read(file)
    except (struct.error, ValueError, IndexError, OverflowError, TypeError) as error:
        raise Corrupt("corrupt: one of its tables is malformed") from error


def _read(file: Blob) -> Binary | None:
    head = file.peek(0, HEAD_SIZE)
    if not head.startswith(structure.MAGIC):
        return archive.read_archive(file)
    if int.from_bytes(head[18:20], "little") in _DEVICE_MACHINES:
        return None
    if head[4:6] != b"\x02\x01":
        return Binary("foreign", structure.foreign_machine(head), file.size)
    header = structure.read_header(file)
    if header.type == structure.ET_REL:
        objects = ObjectReader()
        objects.read(file, header)
        return objects.result("object", file.size)
    if header.type == structure.ET_CORE:
        return None
    if header.type not in (structure.ET_EXEC, structure.ET_DYN):
        raise Corrupt(f"corrupt: {header.type} is no ELF file type")
    return read_linked(file, header)


@contextmanager
def open_blob(path: str) -> Iterator[Blob]:
    """A regular file. Raises Corrupt, also for what the operating system refuses."""
    try:
        # Without O_NONBLOCK, opening a FIFO would wait for a writer.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(fd)
            if not stat.S_ISREG(status.st_mode):
                raise Corrupt("not a regular file")
            yield Blob(fd, 0, status.st_size)
        finally:
            os.close(fd)
    except OSError as error:
        raise Corrupt(f"cannot be read: {error.strerror or error}") from error


def read_file(path: str) -> Binary | None:
    """None for a file that is not a binary. Raises Corrupt."""
    with open_blob(path) as file:
        return read_binary(file) if is_binary(path, file.peek(0, HEAD_SIZE)) else None
