"""Fuzz one reader with atheris: `fuzz.py READER SEED_FOLDER [libFuzzer options]`.

A reader may return a record or raise Corrupt. Anything else, or a hang, is a fault.
"""

import sys
import tempfile
from contextlib import suppress
from functools import partial

import atheris

with atheris.instrument_imports(include=["buildcfg"]):
    from buildcfg.elf.blob import Blob, Corrupt
    from buildcfg.elf.read import read_binary
    from buildcfg.sources.inputs import read_inputs
    from buildcfg.target.ld_cache import read_cache


def read_package(ending: str, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(suffix=ending) as file:
        file.write(content)
        file.flush()
        read_inputs([file.name])


READERS = {
    # ELF files and archives, with their symbols and device code: the seeds decide which.
    "binary": lambda content: read_binary(Blob.of(content)),
    "wheel": partial(read_package, ".whl"),
    "conda": partial(read_package, ".conda"),
    "cache": read_cache,
}


def main() -> None:
    read = READERS[sys.argv.pop(1)]

    def one_input(content: bytes) -> None:
        with suppress(Corrupt):
            read(content)

    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
