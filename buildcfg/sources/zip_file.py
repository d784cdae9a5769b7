"""Zip files. zipfile reads the directory; ISA-L inflates the members, twice as fast as it would."""

import struct
import zipfile
from collections.abc import Iterator

from isal import igzip_lib, isal_zlib

from buildcfg.elf.blob import CHUNK, Blob, Corrupt
from buildcfg.elf.read import HEAD_SIZE

_LOCAL_HEADER = struct.Struct("<4s4xH16xHH")
_END_RECORD = b"PK\x05\x06"
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
# Nearly always enough for a member's header and the first HEAD_SIZE bytes that it unpacks to.
_FIRST_PIECE = 256
_NOT_AS_RECORDED = "corrupt: its size or checksum is not what the zip file records"


def zip_members(file: Blob) -> list[zipfile.ZipInfo]:
    try:
        with file.as_file() as stream, zipfile.ZipFile(stream) as index:
            members = index.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
        raise Corrupt(f"truncated or corrupt: not a whole zip file ({error})") from error
    # zipfile takes no notice when one damaged entry swallows the next ones.
    tail = file.peek(max(file.size - (1 << 17), 0), 1 << 17)
    at = tail.rfind(_END_RECORD, 0, len(tail) - 18) + 10
    if int.from_bytes(tail[at : at + 2], "little") not in (len(members) & 0xFFFF, 0xFFFF):
        raise Corrupt("corrupt: the zip file's directory lacks some of its members")
    return members


def zip_content(file: Blob, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's bytes, the first chunk a small one. The checksum is tested after the last."""
    if member.flag_bits & _ENCRYPTED or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
        raise Corrupt("encrypted, or compressed with a method other than deflate")
    name = member.orig_filename
    spelled = name.encode("utf-8" if member.flag_bits & _UTF8_NAME or name.isascii() else "cp437")
    header = file.read(member.header_offset, _LOCAL_HEADER.size + len(spelled), "zip member")
    magic, method, name_size, extra_size = _LOCAL_HEADER.unpack_from(header)
    expected = (b"PK\x03\x04", member.compress_type, len(spelled))
    if (magic, method, name_size) != expected or not header.endswith(spelled):
        raise Corrupt("corrupt: its zip header is not what the zip file's directory records")
    start = member.header_offset + len(header) + extra_size
    stored = file.part(start, member.compress_size, "zip member")
    return _inflated(stored, member) if method else _as_stored(stored, member)


def _as_stored(stored: Blob, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if stored.size != member.file_size:
        raise Corrupt(_NOT_AS_RECORDED)
    checksum = 0
    for piece in _pieces(stored):
        checksum = isal_zlib.crc32(piece, checksum)
        yield piece
    if checksum != member.CRC:
        raise Corrupt(_NOT_AS_RECORDED)


def _inflated(stored: Blob, member: zipfile.ZipInfo) -> Iterator[bytes]:
    # With this flag it reads bare deflate data, and works out the checksum as it goes.
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR)
    pieces, held, size = _pieces(stored), b"", 0
    # A first chunk that ends early would make a binary look like something else.
    head_size = min(HEAD_SIZE, member.file_size)
    while not inflater.eof:
        is_hungry = inflater.needs_input
        packed = next(pieces, b"") if is_hungry else b""
        try:
            chunk = inflater.decompress(packed, HEAD_SIZE if size < head_size else CHUNK)
        except igzip_lib.IsalError as error:  # type: ignore[misc]
            raise Corrupt(f"corrupt: it does not inflate ({error})") from error
        size += len(chunk)
        if size > member.file_size or (is_hungry and not packed and not chunk):
            break
        held += chunk
        if held and size >= head_size:
            yield held
            held = b""
    if (size, inflater.crc) != (member.file_size, member.CRC):
        raise Corrupt(_NOT_AS_RECORDED)


def _pieces(stored: Blob) -> Iterator[bytes]:
    yield stored.peek(0, _FIRST_PIECE)
    for offset in range(_FIRST_PIECE, stored.size, CHUNK // 4):
        yield stored.peek(offset, CHUNK // 4)
