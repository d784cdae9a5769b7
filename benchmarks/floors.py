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
    _inflate(wheel, _largest_first(wheel)[0])


def start_and_inflate(wheel):
    """Inflate its shared libraries on two cores."""
    from concurrent.futures import ThreadPoolExecutor

    imports("click", "packaging.utils")
    libraries = [each for each in _largest_first(wheel) if ".so" in each.filename]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda member: _inflate(wheel, member), libraries))


def start_inflate_and_keep(wheel):
    """Inflate its largest member while a second core writes it to a temporary file.

    An ELF file's tables are found from its end, and it is too large to wait in memory.
    """
    import tempfile
    from concurrent.futures import ThreadPoolExecutor

    imports("click", "packaging.utils")
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(1) as writer:
        pending = writer.submit(file.flush)
        for chunk in _chunks(wheel, _largest_first(wheel)[0]):
            pending.result()
            pending = writer.submit(file.write, chunk)


def _largest_first(wheel):
    import zipfile

    with zipfile.ZipFile(wheel) as index:
        deflated = [each for each in index.infolist() if each.compress_type]
    return sorted(deflated, key=lambda each: -each.file_size)


def _inflate(wheel, member):
    for _ in _chunks(wheel, member):
        pass


def _chunks(wheel, member):
    from isal import isal_zlib

    with open(wheel, "rb") as file:
        file.seek(member.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        while not inflater.eof:
            yield inflater.decompress(inflater.unconsumed_tail or file.read(1 << 18), 1 << 20)


def start_and_read(path):
    """What `verify` does before it models the loader. This alone runs buildcfg's own code."""
    from buildcfg.cli.process import whole_process
    from buildcfg.cli.verify import command  # noqa: F401
    from buildcfg.sources.inputs import read_inputs

    with whole_process():
        read_inputs([path])


def start_and_hash(library, offset, size):
    """Hash each name in a string table, in the order in which they lie."""
    imports("click")
    with open(library, "rb") as file:
        names = os.pread(file.fileno(), int(size), int(offset)).split(b"\0")
    sum(map(hash, names))


def start_and_search(folder):
    """On two cores, open every file, and search each binary's constant data once.

    No name tells whether a file is a binary, and only its strings show a static runtime.
    """
    imports("click")
    paths = [f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names]
    child = os.fork()
    for path in paths[bool(child) :: 2]:
        with open(path, "rb", buffering=0) as file:
            head = file.read(64)
            for offset, size in _constant_data(file, head) if head[:5] == b"\x7fELF\2" else ():
                for at in range(offset, offset + size, 1 << 20):
                    os.pread(file.fileno(), min(1 << 20, offset + size - at), at).find(
                        b"libcuda.so"
                    )
    if not child:
        os._exit(0)
    os.wait()


def _constant_data(file, head):
    table_at, count, names_index = struct.unpack("<40xQ12xHH", head)
    rows = list(struct.iter_unpack("<I20xQQ24x", os.pread(file.fileno(), count * 64, table_at)))
    names = os.pread(file.fileno(), rows[names_index][2], rows[names_index][1]) if rows else b""
    return [row[1:] for row in rows if names.startswith((b".rodata", b".lrodata"), row[0])]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
