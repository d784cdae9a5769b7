"""The prebuilt files that a build is going to link, from the commands that its guard recorded."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from buildcfg.elf.read import MAGICS

_EMPTY_ARCHIVE = b"!<arch>\n"


def prebuilt_link_inputs(record: str, library_folders: Sequence[str] = ()) -> list[str]:
    """`library_folders` are the compiler's own, which -l searches after those of -L.

    Each command in the record is its working folder and its words, each followed by a NUL.
    """
    inputs: dict[str, None] = {}
    outputs = set()
    for command in os.fsdecode(Path(record).read_bytes()).split("\0buildcfg-end\0")[:-1]:
        folder, *words = command.split("\0")
        # The commands that make an archive have no -o, and name no other archive.
        made = _values(words, "-o") or [word for word in words if word.endswith(".a")]
        outputs |= {os.path.normpath(Path(folder, output)) for output in made}
        inputs |= dict.fromkeys(_files(words, Path(folder), library_folders))
    return [path for path in inputs if path not in outputs and "/CMakeFiles/" not in path]


def _values(words: list[str], option: str) -> list[str]:
    """The values of an option, joined to it or in the next word."""
    pairs = zip(words, [*words[1:], ""], strict=True)
    return [word[len(option) :] or after for word, after in pairs if word.startswith(option)]


def _files(words: list[str], folder: Path, library_folders: Sequence[str]) -> Iterator[str]:
    # -Wl, may carry a file, as in -Wl,--whole-archive,libx.a.
    words = [part for w in words for part in (w.split(",") if w.startswith("-Wl,") else [w])]
    search = [folder / path for path in (*_values(words, "-L"), *library_folders)]
    found = [folder / word for word in words if re.search(r"^[^-].*\.(a|o|so[.\d]*)$", word)]
    for name in _values(words, "-l"):
        names = [name[1:]] if name[:1] == ":" else [f"lib{name}.so", f"lib{name}.a"]
        found += [path / file for path in search for file in names if (path / file).exists()][:1]
    for path in filter(Path.is_file, found):
        with path.open("rb") as file:
            start = file.read(4096)
        if not start.startswith(MAGICS):
            # A linker script. Those that flags.cmake writes put each file in quotes.
            quoted = re.findall(r'"(/[^"]+)"', os.fsdecode(start))
            yield from filter(os.path.isfile, quoted)
        elif start != _EMPTY_ARCHIVE:
            yield os.path.normpath(path)
