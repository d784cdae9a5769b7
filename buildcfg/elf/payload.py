"""A look inside one image of device code."""

import re
from typing import NamedTuple

from buildcfg.elf import structure
from buildcfg.elf.blob import Blob, Corrupt
from buildcfg.facts.tables import Version

_MAX_UNPACKED = {"": 8 << 20, "zstd": 8 << 20, "lz4": 1 << 20}
_FIRST_NAME = b"\0.shstrtab\0"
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
        size, most = 2048, min(self.size, _MAX_UNPACKED[self.compression])
        while True:
            content = self._unpack(min(size, most))
            # A cubin starts with its section names, and the next table repeats the first of them.
            if content.startswith(structure.MAGIC) and content.count(_FIRST_NAME) > 1:
                content = content[: content.index(_FIRST_NAME, content.index(_FIRST_NAME) + 1) + 1]
            elif size < most:
                size *= 8
                continue
            elif most < self.size:
                return None
            names = (_IN_CUBIN if content.startswith(structure.MAGIC) else _IN_PTX).findall(content)
            is_data = content.startswith(structure.MAGIC) and b".text." not in content
            return frozenset(name.decode() for name in names) if names or is_data else None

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


def _lz4_block(packed: bytes, size: int) -> bytes:
    """The start of a raw LZ4 block. The usual libraries can only unpack a whole one."""
    unpacked, at = bytearray(), 0

    def length(nibble: int) -> int:
        nonlocal at
        more = nibble == 15
        while more:
            nibble, more, at = nibble + packed[at], packed[at] == 255, at + 1
        return nibble

    while len(unpacked) < size and at < len(packed):
        token, at = packed[at], at + 1
        literals = length(token >> 4)
        unpacked += packed[at : at + literals]
        at += literals
        if len(unpacked) >= size or at >= len(packed):
            break
        distance, at = packed[at] | packed[at + 1] << 8, at + 2
        if not 0 < distance <= len(unpacked):
            raise Corrupt("corrupt device code: bad LZ4 data")
        count = min(length(token & 15) + 4, size)
        start = len(unpacked) - distance
        unpacked += (unpacked[start : start + count] * (count // distance + 1))[:count]
    return bytes(unpacked)
