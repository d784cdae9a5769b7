"""A look inside one image of device code."""

import re
from typing import NamedTuple

from buildcfg.elf import structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.facts.tables import Version

_MAX_UNPACKED = {"": 8 << 20, "zstd": 8 << 20, "lz4": 1 << 20}
# Only a kernel has a constant bank 0, which holds its parameters.
_IN_CUBIN = re.compile(rb"\0\.nv\.constant0\.([\w$.]+)")
_IN_PTX = re.compile(rb"\.entry\s+([\w$]+)")


class Payload(NamedTuple):
    stored: Blob
    compression: str
    size: int
    """Once unpacked."""

    def has_kernels(self) -> bool:
        content = self._unpack(self.size)
        if content.startswith(structure.MAGIC):
            return b".text." in content
        # Anything else that is not plain PTX gets no benefit of the doubt.
        return b".entry" in content or b".version" not in content

    def kernels(self) -> frozenset[str] | None:
        """The names of the kernels; None where they lie too deep in the image to be read."""
        size, most = 4096, min(self.size, _MAX_UNPACKED[self.compression])
        content = self._unpack(size)
        is_cubin = content.startswith(structure.MAGIC)
        while not (table := is_cubin and _kernel_sections(content)) and size < most:
            size *= 4
            content = self._unpack(min(size, most))
        if table:
            content = table
        elif most < self.size:
            return None
        names = frozenset(map(bytes.decode, (_IN_CUBIN if is_cubin else _IN_PTX).findall(content)))
        return names if names or (is_cubin and b".text." not in content) else None

    def header(self) -> bytes:
        """A cubin's ELF identification and version."""
        return self._unpack(24)[:24]

    def toolkit(self) -> Version | None:
        """The release that assembled this cubin."""
        head = self.header()
        if len(head) < 24 or not head.startswith(structure.MAGIC):
            return None
        if head[8] < 8:
            release = int.from_bytes(head[20:24], "little")
            return divmod(release, 10) if release >= 90 else None
        # From ABI version 8 on, the release stands in the note .note.nv.tkinfo.
        content = self._unpack(min(self.size, _MAX_UNPACKED[self.compression]))
        match = re.search(rb"Cuda compilation tools, release (\d+)\.(\d+)", content)
        return (int(match[1]), int(match[2])) if match else None

    def _unpack(self, size: int) -> bytes:
        """At least the first `size` bytes, where there are that many."""
        if not self.compression:
            return self.stored.peek(0, size)
        # Neither format expands its input by much; zstd needs a whole block of up to 128 KiB.
        packed = self.stored.peek(0, 2 * size + (160 << 10))
        if self.compression == "lz4":
            return _lz4_block(packed, size)
        import zstandard

        try:
            return zstandard.ZstdDecompressor().stream_reader(packed).read(size)
        except zstandard.ZstdError as error:
            raise Corrupt(f"corrupt device code: {error}") from error


def _kernel_sections(cubin: bytes) -> bytes:
    """Their names lie near a cubin's start, in a table that ends at the first empty name."""
    start = cubin.find(b"\0.nv.constant0.")
    end = cubin.find(b"\0\0", start)
    return cubin[start:end] if start >= 0 and end >= 0 else b""


def _lz4_block(packed: bytes, size: int) -> bytes:
    """The start of a raw LZ4 block. The usual libraries can only unpack a whole one."""
    unpacked, at, end = bytearray(), 0, len(packed)
    while len(unpacked) < size and at < end:
        literals, count = divmod(packed[at], 16)
        at += 1
        if literals == 15:
            literals, at = _long_length(packed, at)
        unpacked += packed[at : at + literals]
        at += literals + 2
        if at > end:
            break
        distance = packed[at - 2] | packed[at - 1] << 8
        if (start := len(unpacked) - distance) < 0 or not distance:
            raise Corrupt("corrupt device code: bad LZ4 data")
        if count == 15:
            count, at = _long_length(packed, at)
        count += 4
        if count <= distance:
            unpacked += unpacked[start : start + count]
        else:
            unpacked += (unpacked[start:] * (min(count, size) // distance + 1))[:count]
    return bytes(unpacked)


def _long_length(packed: bytes, at: int) -> tuple[int, int]:
    """A length of 15 or more, and the position after it."""
    length = 15
    while packed[at] == 255:
        length, at = length + 255, at + 1
    return length + packed[at], at + 1
