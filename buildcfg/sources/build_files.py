"""What a pkg-config file or a CMake package file hands to the builds that use it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from buildcfg.elf.records import TextFile

Use = Literal["link", "static-link", "compile", "needed-path", "searched-path"]

_PC_LINE = re.compile(r"(?m)^[ \t]*([\w.]+)[ \t]*([:=])(.*)")
_PC_FIELDS: dict[str, Use] = {"libs": "link", "libs.private": "static-link", "cflags": "compile"}
_PC_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_PC_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|\S)+""")
_MAX_VALUE = 1 << 16

# A target's property as `install(EXPORT)` writes it, or a variable of an older package file.
_CMAKE_LINE = re.compile(
    r"""(?mx)^[ \t]*(?:(?i:set)[ \t]*\([ \t]*)?
    (\w+)[ \t]+((?:"(?:\\.|[^"\\\n])*"|[^"()\#\n])*)"""
)
_CMAKE_NAMES: dict[str, Use] = {
    r"(INTERFACE_LINK|IMPORTED_LINK_INTERFACE)_LIBRARIES\w*|INTERFACE_LINK_OPTIONS": "link",
    r"INTERFACE_(INCLUDE_DIRECTORIES|SOURCES|LINK_DEPENDS)": "needed-path",
    r"IMPORTED_(LOCATION|OBJECTS)\w*": "needed-path",
    r"INTERFACE_COMPILE_OPTIONS": "compile",
    r"INTERFACE_LINK_DIRECTORIES|\w+_LIBRAR(Y|IES|Y_DIRS?)": "searched-path",
}
_NEVER = re.compile(r"(?i)\$<BOOL:(|0|OFF|NO|N|FALSE|IGNORE|([^>]*-)?NOTFOUND)>:")


class Item(NamedTuple):
    field: str
    use: Use
    word: str


def items(file: TextFile) -> Iterator[Item]:
    return _pc_items(file.text) if file.path.endswith(".pc") else _cmake_items(file.text)


def pc_variables(text: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name, sign, value in _pc_lines(text):
        if sign == "=":
            variables[name] = _expanded(value.strip(), variables)
    return variables


def _pc_lines(text: str) -> list[tuple[str, str, str]]:
    return _PC_LINE.findall(re.sub(r"(?<!\\)#.*", "", re.sub(r"\\\r?\n", "", text)))


def _expanded(value: str, variables: dict[str, str]) -> str:
    """A variable that the file does not define stays as it is: pkg-config defines some."""
    pieces, size = [], 0
    for index, piece in enumerate(_PC_VARIABLE.split(value)):
        pieces.append(variables.get(piece, f"${{{piece}}}") if index % 2 else piece)
        # Variables that double one another would soon fill the memory.
        if (size := size + len(pieces[-1])) > _MAX_VALUE:
            break
    return "".join(pieces)


def _pc_items(text: str) -> Iterator[Item]:
    variables = pc_variables(text)
    for name, sign, value in _pc_lines(text):
        if sign == ":" and (use := _PC_FIELDS.get(name.lower())):
            for word in _PC_WORD.findall(_expanded(value, variables)):
                yield Item(name, use, re.sub(r"""\\(.)|["']""", r"\1", word))


def _cmake_items(text: str) -> Iterator[Item]:
    for name, value in _CMAKE_LINE.findall(text):
        uses = (use for pattern, use in _CMAKE_NAMES.items() if re.fullmatch(pattern, name))
        if not (use := next(uses, None)):
            continue
        for quoted, bare in re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', value):
            for word in filter(None, (quoted or bare).split(";")):
                # The item stands last in a generator expression, as in $<LINK_ONLY:item>.
                if not _NEVER.search(word):
                    yield Item(name, use, re.sub(r"^\\?\$<(.*>:|\w+:)|>+$", "", word))
