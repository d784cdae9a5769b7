"""A shell script as commands whose words are expanded. Nothing is run."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

UNKNOWN = "\0"
"""Stands in a word for a part that only running the script would show."""

_GAP = re.compile(r"(?:[ \t]|\\\n|#.*)*")
_OPERATOR = re.compile(r"&&|\|\||\(\s*\)|[\n;&|()]|\Z")
_REDIRECTION = re.compile(r"(?:\d*|&)(<<-?(?!<)|[<>]+&?)[ \t]*")
_PLAIN = re.compile(r"""[^\s;&|()<>"'\\$`}]+""")
_PARAMETER = re.compile(r"\$(?:([A-Za-z_]\w*|[\d@*#?$!-])|\{(\w*)(:?[-+=])?)")
_SUBSTITUTION = re.compile(r"`[^`]*`|\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")


class Command(NamedTuple):
    words: list[str]
    ending: str
    """The operator after it."""
    text: str


class Script:
    def __init__(self, text: str, variables: Mapping[str, str]) -> None:
        self._text, self._variables, self._at = text, variables, 0

    def commands(self) -> Iterator[Command]:
        """Each is expanded only when it is taken, so it sees what earlier ones have set."""
        words: list[str] = []
        start = 0
        while self._at < len(self._text) or words:
            self._take(_GAP)
            if redirection := self._take(_REDIRECTION):
                target = self._word()
                if redirection[1] in ("<<", "<<-"):
                    self._take(re.compile(rf"(?s).*?\n\t*{re.escape(target)}(?=\n|\Z)"))
            elif operator := self._take(_OPERATOR):
                yield Command(words, operator[0], self._text[start : operator.start()].strip())
                words, start = [], self._at
            else:
                words.append(self._word())

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _word(self, ends: str = " \t\n;&|()<>", is_quoted: bool = False) -> str:
        word = ""
        while (character := self._text[self._at : self._at + 1]) and character not in ends:
            if plain := self._take(_PLAIN):
                word += plain[0]
            elif self._take(_SUBSTITUTION):
                word += UNKNOWN
            elif parameter := self._take(_PARAMETER):
                word += self._parameter(parameter, is_quoted)
            else:
                self._at += 1
                word += self._special(character, is_quoted)
        return word

    def _special(self, character: str, is_quoted: bool) -> str:
        if character == '"':
            word = self._word('"', is_quoted=True)
        elif character == "'" and not is_quoted:
            word = self._text[self._at :].partition("'")[0]
            self._at += len(word)
        elif character == "\\":
            word = self._text[self._at : self._at + 1].strip("\n")
            if is_quoted and word not in '$`"\\':
                word = f"\\{word}"
        else:
            return character
        self._at += 1
        return word

    def _parameter(self, parameter: re.Match[str], is_quoted: bool) -> str:
        name = parameter[1] or parameter[2]
        is_plain = name.isidentifier() and not name.startswith("BASH")
        value = self._variables.get(name) if is_plain else UNKNOWN
        if parameter[1]:
            return value or ""
        other, operator = self._word("}", is_quoted), parameter[3]
        self._at += 1
        if not operator:
            return UNKNOWN if other else value or ""
        is_set = bool(value) if ":" in operator else value is not None
        if "+" in operator:
            return other if is_set else ""
        return (value or "") if is_set else other
