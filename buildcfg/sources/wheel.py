"""Wheels."""

import os
import re
import struct
import zipfile
from collections.abc import Iterator
from functools import partial

from isal import isal_zlib

from buildcfg.elf.blob import CHUNK, Blob, Corrupt
from buildcfg.elf.parallel import Progress, read_all
from buildcfg.elf.read import HEAD_SIZE
from buildcfg.elf.records import Binary, Package
from buildcfg.findings import Unreadable
from buildcfg.sources.spool import check_limits, member_path, read_member

_SITE_PACKAGES = "lib/python3/site-packages/"
_SCHEMES = {"purelib": _SITE_PACKAGES, "platlib": _SITE_PACKAGES, "scripts": "bin/", "data": ""}
_LOCAL_HEADER = struct.Struct("<4s22xHH")


def read_wheel(path: str, file: Blob, progress: Progress) -> Package:
    members = [member for member in zip_members(file) if not member.filename.endswith("/")]
    sizes = [member.file_size for member in members]
    check_limits(len(members), max(sizes, default=0), sum(sizes))
    installed = [_installed_path(member_path(member.filename)) for member in members]
    files, unreadable = {}, []
    results = read_all(partial(_read_member, file), members, sizes, progress)
    for member, place, result in zip(members, installed, results, strict=True):
        if isinstance(result, Corrupt):
            unreadable.append(Unreadable(member.filename, str(result)))
        elif result:
            files[place] = member.filename, result
    name, version, platforms = _identity(path, file, members)
    return Package(path, "wheel", name, version, platforms, (), files, {}, tuple(unreadable))


def zip_members(file: Blob) -> list[zipfile.ZipInfo]:
    try:
        with open(file.fd, "rb", closefd=False) as stream, zipfile.ZipFile(stream) as index:
            return index.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
        raise Corrupt(f"truncated or corrupt: not a whole zip file ({error})") from error


def zip_content(file: Blob, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's bytes, the first chunk a small one. ISA-L inflates twice as fast as zipfile."""
    header = file.read(member.header_offset, _LOCAL_HEADER.size, "zip member")
    magic, name_size, extra_size = _LOCAL_HEADER.unpack(header)
    if magic != b"PK\x03\x04":
        raise Corrupt("corrupt: its zip header is missing")
    if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
        raise Corrupt("encrypted, or compressed with a method other than deflate")
    start = member.header_offset + len(header) + name_size + extra_size
    stored = file.part(start, member.compress_size, "zip member")
    size = checksum = 0
    for chunk in _inflated(stored) if member.compress_type else _pieces(stored):
        size, checksum = size + len(chunk), isal_zlib.crc32(chunk, checksum)
        if size > member.file_size:
            break
        yield chunk
    if (size, checksum) != (member.file_size, member.CRC):
        raise Corrupt("corrupt: its size or checksum is not what the zip file records")


def _pieces(stored: Blob) -> Iterator[bytes]:
    first = stored.peek(0, 1024)
    yield first
    for offset in range(len(first), stored.size, CHUNK // 4):
        yield stored.peek(offset, CHUNK // 4)


def _inflated(stored: Blob) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
    most = HEAD_SIZE
    try:
        for packed in _pieces(stored):
            while not inflater.eof and (chunk := inflater.decompress(packed, most)):
                yield chunk
                packed, most = inflater.unconsumed_tail, CHUNK
    except isal_zlib.error as error:  # type: ignore[misc]
        raise Corrupt(f"corrupt: it does not inflate ({error})") from error


def _read_member(file: Blob, member: zipfile.ZipInfo) -> Binary | None:
    return read_member(member.filename, zip_content(file, member))


def _installed_path(name: str) -> str:
    if match := re.fullmatch(r"[^/]+\.data/([^/]+)/(.+)", name):
        return _SCHEMES.get(match[1], f"{match[1]}/") + match[2]
    return _SITE_PACKAGES + name


def _identity(
    path: str, file: Blob, members: list[zipfile.ZipInfo]
) -> tuple[str, str, tuple[str, ...]]:
    """Name, version and platform tags. Installers go by the file name, so it comes first."""
    from packaging.tags import parse_tag

    parts = os.path.basename(path)[: -len(".whl")].split("-")
    if len(parts) in (5, 6) and all(parts):
        name, version, tags = parts[0], parts[1], ["-".join(parts[-3:])]
    else:
        found = [m for m in members if re.fullmatch(r"[^/]+\.dist-info/WHEEL", m.filename)]
        if not found or found[0].file_size > CHUNK:
            raise Corrupt("not a wheel: neither its name nor a WHEEL file gives its tags")
        name, _, version = found[0].filename.partition(".dist-info")[0].partition("-")
        text = b"".join(zip_content(file, found[0])).decode("utf-8", "replace")
        tags = re.findall(r"(?m)^Tag: *([\w.]+-[\w.]+-[\w.]+)", text)
    try:
        return name, version, tuple(sorted({t.platform for tag in tags for t in parse_tag(tag)}))
    except ValueError as error:
        raise Corrupt(f"its wheel tags are not valid: {error}") from error
