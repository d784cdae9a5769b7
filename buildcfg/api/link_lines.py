"""The prebuilt files that a CMake build tree is going to link, read from its generated commands."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from buildcfg.elf.read import MAGICS
from buildcfg.errors import InputError

_NINJA_LINK = re.compile(r"^build (.+?)(?<!\$): \w+_LINKER\S* (.*)\n((?:  .*\n)*)", re.MULTILINE)
_NINJA_ARGUMENTS = re.compile(r"^  LINK_(?:FLAGS|PATH|LIBRARIES) = (.*)", re.MULTILINE)


def prebuilt_link_inputs(build_folder: str, library_folders: Sequence[str] = ()) -> list[str]:
    """`library_folders` are the compiler's own, which -l searches after those of -L."""
    build = Path(build_folder)
    inputs: dict[str, None] = {}
    outputs = set()
    try:
        for folder, words in (*_ninja_commands(build), *_make_commands(build)):
            outputs |= {os.path.normpath(folder / output) for output in _values(words, "-o")}
            inputs |= dict.fromkeys(_files(words, folder, library_folders))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the link commands in {build}: {error}") from error
    return [path for path in inputs if path not in outputs and "/CMakeFiles/" not in path]


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


def _ninja_commands(build: Path) -> Iterator[tuple[Path, list[str]]]:
    def unescaped(text: str) -> str:
        return re.sub(r"\$([$ :])", r"\1", text)

    def paths(text: str) -> list[str]:
        return [unescaped(path) for path in re.split(r"(?<!\$) ", text.partition(" |")[0])]

    for file in (*build.glob("build.ninja"), *build.glob("CMakeFiles/impl-*.ninja")):
        for outputs, objects, variables in _NINJA_LINK.findall(_read(file)):
            arguments = unescaped(" ".join(_NINJA_ARGUMENTS.findall(variables)))
            yield build, ["-o", paths(outputs)[0], *paths(objects), *shlex.split(arguments)]


def _make_commands(build: Path) -> Iterator[tuple[Path, list[str]]]:
    for listing in build.glob("CMakeFiles/TargetDirectories.txt"):
        for target in map(Path, _read(listing).splitlines()):
            folder = target.parent.parent
            for script in target.glob("link.txt"):
                words = []
                for word in shlex.split(_read(script)):
                    words += shlex.split(_read(folder / word[1:])) if word[:1] == "@" else [word]
                # An archiver names its output after its operation, as in `ar qc libx.a`.
                yield folder, ["-o" if word in ("qc", "cr", "Scr") else word for word in words]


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
        if start.startswith(MAGICS):
            yield os.path.normpath(path)
        else:
            # A linker script. Those that flags.cmake writes put each file in quotes.
            quoted = re.findall(r'"(/[^"]+)"', os.fsdecode(start))
            yield from filter(os.path.isfile, quoted)
