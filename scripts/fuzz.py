"""Fuzz one reader with atheris: `fuzz.py READER SEED_FOLDER [libFuzzer options]`.

A reader may return a record or raise Corrupt. Anything else, or a hang, is a fault.
"""

import os
import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["buildcfg"]):
    from buildcfg.elf.blob import Blob, Corrupt
    from buildcfg.elf.read import read_binary
    from buildcfg.sources.conda import read_conda
    from buildcfg.sources.wheel import read_wheel
    from buildcfg.target.ld_cache import read_cache

READERS = {
    # ELF files and archives, with their symbols and device code: the seeds decide which.
    "binary": read_binary,
    "wheel": lambda blob: read_wheel("fuzz.whl", blob, lambda _: None),
    "conda": lambda blob: read_conda("fuzz.conda", blob, lambda _: None),
    "cache": lambda blob: read_cache(blob.peek(0, blob.size)),
}


def main() -> None:
    read, fd = READERS[sys.argv.pop(1)], os.memfd_create("fuzz")

    def one_input(content: bytes) -> None:
        os.ftruncate(fd, 0)
        os.pwrite(fd, content, 0)
        with suppress(Corrupt):
            read(Blob(fd, 0, len(content)))

    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
