"""A log as terminals, CI pages and mail leave it: coloured, wrapped, quoted or in UTF-16."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import IO, NamedTuple

from buildcfg.errors import InputError

_CHUNK = 1 << 20
_REACH = 1000
"""How much of a long line is read on each side of a telling word."""
_WRAPPED_REACH = 400
"""The same for the lines around it, which may be parts of the same one."""
_CONTEXT = 24
"""Two places are taken for the same message if they agree this far, and to the line's end."""
_ADDRESS = re.compile(rb"0x[0-9a-f]+\)")

_NOT_TEXT = {
    b"\x1f\x8b": "compressed with gzip; pipe it through zcat",
    b"\xfd7zXZ": "compressed with xz; pipe it through xzcat",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through zstdcat",
    b"BZh9": "compressed with bzip2; pipe it through bzcat",
    b"PK\x03\x04": "a zip file; pipe it through `unzip -p`",
    b"\x7fELF": "a binary, not a log; give it to `buildcfg doctor`",
}

# Copying a colour code often spells its escape character out, or loses it.
_ESCAPE_SPELLINGS = (rb"\x1b", rb"\u001b", rb"\033", b"^[", "\u241b".encode(), "\ufffd".encode())
_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[\d;?]*[A-Za-z]|\(B)")
_BARE_COLOUR_CODE = re.compile(rb"\[(?:\d[\d;]*m(?:\[K)?|m\[K)")

# What wrapping may put inside a phrase: spaces, quoting marks, and the border of a box.
# A word processor also replaces the apostrophe.
_FILLER = b" \t\r\n>|'" + bytes(range(0x80, 0x100))
_BORDERS = " \t>|\u2502"
_CURLY_QUOTES = re.compile("[\u2018\u2019\u201c\u201d]")


class Reading(NamedTuple):
    """One way to read the text around a telling word, and where in it the word is."""

    text: str
    start: int
    end: int
    is_one_line: bool = False


class Piece:
    """A part of a log. It overlaps its neighbours; the span from `start` to `stop` is its own."""

    def __init__(self, text: bytes, start: int, stop: int, first_line: int) -> None:
        self.text, self.start, self.stop, self.first_line = text, start, stop, first_line
        self._holds = cache(text.translate(None, _FILLER).__contains__)

    def places_of(self, words: Sequence[bytes]) -> Iterator[tuple[int, int]]:
        """Where the first of some `search_key`s is, however wrapped, with the others near it."""
        if not all(map(self._holds, words)):
            return
        tried = set()
        for match in _wrapped(words[0]).finditer(self.text, self.start):
            start, end = match.span()
            # A failed link repeats one message thousands of times, each with another address.
            line_end = self.text.find(b"\n", end, end + _REACH)
            message = self.text[max(start - _CONTEXT, 0) : max(line_end, end + _CONTEXT)]
            if start < self.stop and (key := hash(_ADDRESS.sub(b"", message))) not in tried:
                tried.add(key)
                near = self.text[max(start - _REACH, 0) : end + _REACH].translate(None, _FILLER)
                if all(word in near for word in words):
                    yield start, end

    def line_number(self, at: int) -> int:
        return self.first_line + bisect_left(self._line_ends, at)

    @cached_property
    def _line_ends(self) -> "array[int]":
        return array("I", (match.start() for match in re.finditer(b"\n", self.text)))

    def readings(self, start: int, end: int) -> list[Reading]:
        """The line alone; then with its neighbours, as if wrapped at spaces, and inside words."""
        before = _decoded(self.text[max(start - _REACH, 0) : start])
        word = _decoded(self.text[start:end])
        after = _decoded(self.text[end : end + _REACH])
        line = _reading((before.rpartition("\n")[2], word, after.partition("\n")[0]))
        near = [_lines(part) for part in (before[-_WRAPPED_REACH:], word, after[:_WRAPPED_REACH])]
        return [
            line._replace(is_one_line="\n" not in word),
            _reading([" ".join(lines) for lines in near]),
            _reading(["".join(lines) for lines in near]),
        ]


def search_key(words: str) -> bytes:
    return words.encode().translate(None, _FILLER)


def pieces(log: IO[bytes]) -> Iterator[Piece]:
    """Raises InputError for a file that is not text."""
    text, start, first_line = b"", 0, 1
    while chunk := log.read(_CHUNK):
        if not text:
            _refuse_other_files(chunk)
        text = _plain(text + chunk)
        if len(text) > 4 * _REACH:
            yield Piece(text, start, len(text) - 2 * _REACH, first_line)
            first_line += text.count(b"\n", 0, -4 * _REACH)
            text, start = text[-4 * _REACH :], 2 * _REACH
    yield Piece(text, start, len(text), first_line)


def _refuse_other_files(start: bytes) -> None:
    for magic, problem in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"it is {problem}")


def _plain(text: bytes) -> bytes:
    # Without its NULs, the ASCII of a UTF-16 file is ASCII.
    text = text.replace(b"\0", b"")
    if b"\\" in text:
        text = text.replace(b'\\"', b'"')
    for spelling in _ESCAPE_SPELLINGS:
        if spelling[:1] in text:
            text = text.replace(spelling, b"\x1b")
    return _BARE_COLOUR_CODE.sub(b"", _TERMINAL_CODE.sub(b"", text))


@cache
def _wrapped(word: bytes) -> re.Pattern[bytes]:
    gap = b"[" + re.escape(_FILLER) + b"]{0,200}"
    return re.compile(gap.join(re.escape(bytes([letter])) for letter in word))


def _decoded(text: bytes) -> str:
    decoded = text.decode(errors="ignore")
    return decoded if decoded.isascii() else _CURLY_QUOTES.sub("'", decoded)


def _lines(text: str) -> list[str]:
    """Split at line ends, and without the borders beside each."""
    lines = text.replace("\r", "\n").split("\n")
    lines[1:] = [line.lstrip(_BORDERS) for line in lines[1:]]
    lines[:-1] = [line.rstrip(_BORDERS) for line in lines[:-1]]
    return lines


def _reading(parts: Sequence[str]) -> Reading:
    before, word, _ = parts
    return Reading("".join(parts), len(before), len(before) + len(word))
