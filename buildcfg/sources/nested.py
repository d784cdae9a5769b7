"""Archives that are not taken apart. A quick look tells whether they hold anything to judge."""

import re
from collections.abc import Iterator

from buildcfg.elf.blob import Blob, Corrupt, NotJudged
from buildcfg.elf.read import MAGICS
from buildcfg.sources.contents import IS_AN_IMAGE
from buildcfg.sources.tar_stream import tar_members
from buildcfg.sources.zip_file import zip_content, zip_members

_MAX_LOOKED_AT = 256 << 20
_NEVER_OPENED = (".conda", ".deb", ".rpm", ".sif", ".sqsh")
_IN_AN_IMAGE = r"(^|/)(layer\.tar|oci-layout|blobs/sha256/\w+|[0-9a-f]{64}\.tar[.\w]*)$"
# Members that hold further files.
_DEEPER = (*_NEVER_OPENED, "_x86_64.whl", "_aarch64.whl")


def refuse_if_it_holds_code(name: str, file: Blob) -> None:
    """Raises NotJudged, unless the archive is seen to hold no binary, as a source release does."""
    if name.endswith((".sif", ".sqsh")):
        raise NotJudged(IS_AN_IMAGE)
    if name.endswith(_NEVER_OPENED):
        raise NotJudged("a package that is not opened here; unpack it to check it")
    try:
        heads = (
            _zip_heads(file)
            if name.endswith((".whl", ".zip", ".egg", ".jar"))
            else _tar_heads(file)
        )
        code = (x for x, head in heads if head.startswith(MAGICS) or _holds_more(x))
        first = next(code, None)
    except Corrupt as error:
        raise NotJudged(f"an archive that cannot be looked into: {error}") from error
    if first and re.search(_IN_AN_IMAGE, first):
        raise NotJudged(IS_AN_IMAGE)
    if first:
        raise NotJudged(f"an archive that holds {first}; unpack it to check it")


def _holds_more(member: str) -> bool:
    return member.endswith(_DEEPER) or bool(re.search(_IN_AN_IMAGE, member))


def _zip_heads(file: Blob) -> Iterator[tuple[str, bytes]]:
    for member in zip_members(file):
        if not member.filename.endswith((".class", "/")):
            yield member.filename, next(zip_content(file, member), b"")


def _tar_heads(file: Blob) -> Iterator[tuple[str, bytes]]:
    total = 0
    for member, chunks in tar_members(file.as_file()):
        yield member.name, next(chunks, b"")
        if (total := total + member.size) > _MAX_LOOKED_AT:
            raise Corrupt(f"it holds more than {_MAX_LOOKED_AT >> 20} MiB")
