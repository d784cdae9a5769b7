"""The least that a Python program must do for a row: `floors.py FUNCTION ARGUMENT...`.

Each function does one unavoidable part of the work and judges nothing.
"""

import os
import struct
import sys


def imports(*modules):
    for module in modules:
        __import__(module)


def inflate(wheel):
    """Inflate a wheel's largest member, which one core must do alone, and drop the bytes."""
    import zipfile

    from isal import isal_zlib

    with open(wheel, "rb") as file:
        member = max(zipfile.ZipFile(file).infolist(), key=lambda each: each.file_size)
        file.seek(member.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        while not inflater.eof:
            inflater.decompress(inflater.unconsumed_tail or file.read(1 << 18), 1 << 20)


def start_and_inflate(wheel):
    imports("click", "packaging.utils")
    inflate(wheel)


def start_and_hash(library, offset, size):
    """Hash each name in a string table, in the order in which they lie."""
    imports("click")
    with open(library, "rb") as file:
        names = os.pread(file.fileno(), int(size), int(offset)).split(b"\0")
    sum(map(hash, names))


def start_and_open(folder):
    """Read the first bytes of every file, since no name tells whether one is a binary."""
    imports("click")
    for parent, _, names in os.walk(folder):
        for name in names:
            fd = os.open(f"{parent}/{name}", os.O_RDONLY)
            os.read(fd, 64)
            os.close(fd)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
