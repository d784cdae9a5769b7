"""GPU code in files of its own: `.fatbin`, `.cubin` and `.ptx`."""

import re

from buildcfg.elf import fatbin, structure
from buildcfg.elf.blob import CHUNK, Blob, Corrupt, NotJudged
from buildcfg.elf.device_code import Image
from buildcfg.elf.payload import Payload
from buildcfg.elf.records import Binary

ENDINGS = (".fatbin", ".cubin", ".ptx")

# From this ABI version on, a cubin's flags are laid out anew and its target stands in a note.
_NOTED_ABI = 8
_ARCH_SPECIFIC = 0x800


def is_gpu_code(name: str, head: bytes) -> bool:
    """A cubin under another name is found as an ELF file."""
    return head.startswith(fatbin.MAGIC) or (name.endswith(ENDINGS) and "/._" not in f"/{name}")


def read_gpu_code(file: Blob) -> Binary:
    reader, head = fatbin.DeviceCodeReader(), file.peek(0, len(fatbin.MAGIC))
    if head == fatbin.MAGIC:
        reader.read(file)
    else:
        image = _cubin(file) if head == structure.MAGIC else _ptx(file)
        reader.read_image(image, Payload(file, "", file.size))
    if not (code := reader.result()).units:
        raise Corrupt("truncated or corrupt: it holds no GPU code")
    return Binary("gpu-code", "", file.size, device_code=code)


def _cubin(file: Blob) -> Image:
    header = structure.read_header(file)
    sections = structure.read_sections(file, header)
    if header.ident[8] < _NOTED_ABI:
        sm = header.flags & 0xFF
        return Image("sass", sm, "a" if sm >= 90 and header.flags & _ARCH_SPECIFIC else "", (), "")
    notes = (
        each.content(file).peek(0, 4096) for each in sections if each.name == b".note.nv.tkinfo"
    )
    suffix = re.search(rb"-arch sm_\d+([af]?)", b"".join(notes))
    return Image("sass", header.flags >> 8 & 0xFF, suffix[1].decode() if suffix else "", (), "")


def _ptx(file: Blob) -> Image:
    text = re.sub(rb"(?s)//[^\n]*|/\*.*?\*/", b" ", file.peek(0, CHUNK))
    start = re.search(rb"\.version\s+(\d+)\.(\d+)\s+\.target\s+(?:sm|compute)_(\d+)([af]?)", text)
    if not start:
        raise NotJudged("it is named as GPU code, but is no fatbin, cubin or whole PTX module")
    return Image("ptx", int(start[3]), start[4].decode(), (int(start[1]), int(start[2])), "")
