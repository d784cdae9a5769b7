"""Archives that are not taken apart. A quick look tells whether they hold anything to judge."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from typing import Any

from buildcfg.elf.blob import Blob, Corrupt, NotJudged
from buildcfg.elf.read import HEAD_SIZE, MAGICS
from buildcfg.sources.tar_stream import tar_members
from buildcfg.sources.zip_file import zip_content, zip_members

_MAX_LOOKED_AT = 256 << 20
_NEVER_OPENED = (".conda", ".deb", ".rpm", ".sif", ".sqsh")
# Members that hold further files. The last two show a container image.
_DEEPER = (*_NEVER_OPENED, "_x86_64.whl", "_aarch64.whl", "layer.tar", "oci-layout")


def refuse_if_it_holds_code(name: str, file: Blob) -> None:
    """Raises NotJudged, unless the archive is seen to hold no binary, as a source release does."""
    if name.endswith(_NEVER_OPENED):
        raise NotJudged(
            "a package or image that is not opened here; check it by itself, or unpacked"
        )
    try:
        heads = _zip_heads(file) if name.endswith((".whl", ".zip", ".egg")) else _tar_heads(file)
        code = (each for each, head in heads if head.startswith(MAGICS) or each.endswith(_DEEPER))
        first = next(code, None)
    except Corrupt as error:
        raise NotJudged(f"an archive that cannot be looked into: {error}") from error
    if first:
        raise NotJudged(f"an archive that holds {first}; unpack it to check it")


def _zip_heads(file: Blob) -> Iterator[tuple[str, bytes]]:
    for member in zip_members(file):
        yield member.filename, next(zip_content(file, member), b"")


def _tar_heads(file: Blob) -> Iterator[tuple[str, bytes]]:
    import zstandard

    stream: Any = file.as_file()
    # By content, since browsers unpack a download and keep its name.
    unpackers: dict[bytes, Any] = {
        b"\x1f\x8b": gzip.open,
        b"BZh": bz2.open,
        b"\xfd7zXZ": lzma.open,
        b"\x28\xb5\x2f\xfd": zstandard.open,
    }
    for magic, unpacker in unpackers.items():
        if file.peek(0, len(magic)) == magic:
            stream = unpacker(stream)
    errors = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)
    for member, chunks in tar_members(stream.read, errors):
        yield member.name, next(chunks, b"")[:HEAD_SIZE]
        if member.offset_data + member.size > _MAX_LOOKED_AT:
            raise Corrupt(f"it holds more than {_MAX_LOOKED_AT >> 20} MiB")
