"""Members inflate to what zipfile gives, and no damage changes them unnoticed."""

import io
import random
import zipfile

import pytest

from buildcfg.elf.blob import CHUNK, Blob, Corrupt
from buildcfg.elf.read import HEAD_SIZE
from buildcfg.sources.zip_file import zip_content, zip_members

SIZES = [0, 1, HEAD_SIZE - 1, HEAD_SIZE, HEAD_SIZE + 1, 300, 70_000, CHUNK + HEAD_SIZE, 3 * CHUNK]


def packed(content, level):
    archive, method = io.BytesIO(), zipfile.ZIP_STORED if level is None else zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(archive, "w", method, compresslevel=level) as out:
        out.writestr("a", content)
    return archive.getvalue()


def chunks_of(archive):
    file = Blob.of(bytes(archive))
    return list(zip_content(file, zip_members(file)[0]))


@pytest.mark.parametrize("level", [None, 0, 1, 9])
@pytest.mark.parametrize("size", SIZES)
def test_a_member_comes_whole_and_its_head_first(size, level):
    noise = random.Random(size).randbytes(size)
    for content in (noise, bytes(size), noise[: size // 2].ljust(size, b"x")):
        chunks = chunks_of(packed(content, level))
        assert b"".join(chunks) == content
        assert b"".join(chunks[:1]).startswith(content[:HEAD_SIZE])
        assert all(len(chunk) <= CHUNK for chunk in chunks)


@pytest.mark.parametrize("level", [None, 1, 9])
def test_a_changed_byte_is_noticed_or_harmless(level):
    chance, refused = random.Random(1), 0
    content = bytes(chance.choices(b"abcdefgh", k=5000))
    archive = packed(content, level)
    for _ in range(200):
        damaged = bytearray(archive)
        damaged[chance.randrange(31, archive.index(b"PK\x01\x02"))] ^= 1 << chance.randrange(8)
        try:
            assert b"".join(chunks_of(damaged)) == content
        except Corrupt:
            refused += 1
    assert refused > 190
