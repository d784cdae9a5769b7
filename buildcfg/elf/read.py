"""One file, of whatever kind, to its record."""

import os
import re
import struct

from buildcfg.elf import archive, structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.elf.blob import open_blob as open_blob
from buildcfg.elf.linked import read_linked
from buildcfg.elf.loose_gpu_code import is_gpu_code, read_gpu_code
from buildcfg.elf.lto import BITCODE_MAGIC
from buildcfg.elf.objects import ObjectReader
from buildcfg.elf.parallel import DEFAULTS, ReadOptions
from buildcfg.elf.records import Binary

HEAD_SIZE = 64
MAGICS = (structure.MAGIC, archive.MAGIC, archive.THIN_MAGIC)

# Mach-O, both ways round and fat, and PE.
OTHER_SYSTEMS = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ")


def is_library_name(name: str) -> bool:
    if ".so" not in name and not name.endswith(".a"):
        return False
    # `._name` is the metadata that macOS adds to an archive, and `ld.so.8` a manual page.
    is_lookalike = re.search(r"(^|/)\._[^/]*$|(^|/)man\d/[^/]*$", name)
    return bool(re.search(r"\.so(\.\d+)*$|(^|/)lib[^/]*\.a$", name)) and not is_lookalike


def is_binary(name: str, head: bytes) -> bool:
    """Whether to read a file that starts so. Raises Corrupt for a binary whose start is damaged."""
    if head.startswith(MAGICS) or is_gpu_code(name, head):
        return True
    if head.startswith(BITCODE_MAGIC):
        # Under other names, bitcode is data that a program compiles at run time.
        return name.endswith(".o")
    structure.refuse_damaged_magic(head)
    if is_library_name(name) and not head.startswith(OTHER_SYSTEMS):
        if head.startswith(b"version https://git-lfs"):
            raise Corrupt("a Git LFS pointer stands in place of the library")
        if head.lstrip().startswith((b"<", b"{")):
            raise Corrupt("a web page or a server's error message stands in place of the library")
        # Text may be a linker script.
        if not re.fullmatch(rb"[^\x00-\x08\x0e-\x1f\x7f]{4,}", head):
            raise Corrupt("truncated or corrupt: it is named as a library but has no valid header")
    return False


def read_binary(
    file: Blob, options: ReadOptions = DEFAULTS, folder: str | None = None
) -> Binary | None:
    """None for an ELF file or archive that holds no host code. Raises Corrupt.

    `folder` is where the file lies on disk, from which a thin archive names its members.
    """
    try:
        return _read(file, options, folder)
    except (struct.error, ValueError, IndexError, OverflowError, TypeError) as error:
        raise Corrupt("corrupt: one of its tables is malformed") from error


def _read(file: Blob, options: ReadOptions, folder: str | None) -> Binary | None:
    head = file.peek(0, HEAD_SIZE)
    if head.startswith(structure.MAGIC):
        if structure.is_for_a_device(head):
            return read_gpu_code(file) if head[18] == structure.EM_CUDA else None
        if head[4:6] != b"\x02\x01":
            return Binary("foreign", structure.foreign_machine(head), file.size)
        header = structure.read_header(file)
        if header.type in (structure.ET_EXEC, structure.ET_DYN):
            return read_linked(file, header, options)
        if header.type == structure.ET_CORE:
            return None
    elif head.startswith(MAGICS):
        return archive.read_archive(file, options, folder)
    elif not head.startswith(BITCODE_MAGIC):
        return read_gpu_code(file)
    objects = ObjectReader(options)
    objects.read(file)
    return objects.result("object", file.size)


def read_file(path: str, options: ReadOptions = DEFAULTS) -> Binary | None:
    """None for a file that is not a binary. Raises Corrupt."""
    with open_blob(path) as file:
        if is_binary(path, file.peek(0, HEAD_SIZE)):
            return read_binary(file, options, os.path.dirname(path))
    return None
