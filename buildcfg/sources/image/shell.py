"""The variables that shell scripts would export, found by reading them.

Assignments, `if` with `test`, and `.` are followed. A condition is None where only running the
script would settle it, and what is assigned under such a condition becomes unknown.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from buildcfg.sources.image.shell_words import UNKNOWN, Command, Script

_ASSIGNMENT = re.compile(r"(?s)([A-Za-z_]\w*)(\+?)=(.*)")
_CLOSERS = {"if": "fi", "for": "done", "while": "done", "until": "done", "case": "esac", "{": "}"}
_MAX_SCRIPTS = 100
_MAX_VALUE = 128 << 10

Truth = bool | None


def _both(*truths: Truth) -> Truth:
    if False in truths:
        return False
    return None if None in truths else True


def _not(truth: Truth) -> Truth:
    return None if truth is None else not truth


@dataclass
class _Block:
    closer: str
    runs: Truth
    is_open: Truth = True
    """For an `if`: whether no branch has been taken so far."""


class Shell:
    def __init__(self, read: Callable[[str], str | None], exists: Callable[[str], bool]) -> None:
        """`read` gives the text of a file, if it is there."""
        self._read, self._exists = read, exists
        self._variables: dict[str, str] = {}
        self._exported: set[str] = set()
        self._functions = {"eval", "module", "ml"}
        self._blocks: list[_Block] = []
        self._status: Truth = True
        self._scripts = 0
        self.not_followed: list[str] = []
        """Commands that may set any variable."""

    def exported(self) -> dict[str, str]:
        return {name: value for name, value in self._variables.items() if name in self._exported}

    def source(self, path: str, runs: Truth = True) -> bool:
        """Whether the file could be read."""
        self._scripts += 1
        if self._scripts > _MAX_SCRIPTS or (text := self._read(path)) is None:
            return False
        outer, before = self._blocks, ""
        self._blocks = [_Block("", _both(runs, *(block.runs for block in outer)))]
        for command in Script(text, self._variables).commands():
            self._step(command, before)
            before = command.ending if command.words or command.ending != "\n" else before
        self._blocks = outer
        return True

    def _step(self, command: Command, before: str) -> None:
        words = command.words
        if words[:1] == ["function"] or (
            words and len(command.ending) > 1 and ")" in command.ending
        ):
            self._functions.update(words[:2])
            words, before = words[2:], "()"
        while words and self._keyword(words[0], is_body=before.startswith("(")):
            words = words[1:]
        chained = {"&&": self._status, "||": _not(self._status)}.get(before, True)
        runs = _both(chained, *(block.runs for block in self._blocks))
        if words and runs is not False:
            status = self._run(words, runs, command.text)
            self._status = status if chained else None
        if command.ending == "(":
            self._blocks.append(_Block(")", False))
        elif command.ending == self._blocks[-1].closer == ")":
            self._blocks.pop()

    def _keyword(self, word: str, is_body: bool) -> bool:
        block = self._blocks[-1]
        if word in _CLOSERS:
            runs = {"if": True, "{": not is_body}.get(word)
            self._blocks.append(_Block(_CLOSERS[word], runs))
        elif word and word == block.closer:
            self._blocks.pop()
        elif word == "then":
            block.runs = _both(block.is_open, self._status)
            block.is_open = _both(block.is_open, _not(self._status))
        elif word in ("elif", "else"):
            block.runs = block.is_open
        else:
            return word == "do"
        return True

    def _run(self, words: list[str], runs: Truth, text: str) -> Truth:
        name, *arguments = words
        if name in ("[", "[[", "test"):
            return self._test(arguments if name == "test" else arguments[:-1])
        if name == "export" or words[:2] == ["declare", "-x"]:
            self._exported.update(word.partition("=")[0] for word in arguments)
            self._assign(arguments, runs)
        elif all(map(_ASSIGNMENT.match, words)):
            self._assign(words, runs)
        elif name == "unset" and runs:
            for each in arguments:
                self._variables.pop(each, None)
        elif name == "unset":
            self._assign([f"{each}=" for each in arguments], runs)
        elif name == "return":
            self._blocks[0].runs = _both(self._blocks[0].runs, _not(runs))
        else:
            is_source = name in (".", "source") and arguments
            if not self.source(arguments[0], runs) if is_source else name in self._functions:
                self.not_followed.append(text)
            return None
        return True

    def _assign(self, words: list[str], runs: Truth) -> None:
        for match in filter(None, map(_ASSIGNMENT.match, words)):
            name, appends, value = match.groups()
            old = self._variables.get(name, "")
            value = old + value if appends else value
            if not runs:
                value = f"{old}:{UNKNOWN}" if old else UNKNOWN
            self._variables[name] = value if len(value) <= _MAX_VALUE else UNKNOWN

    def _test(self, words: list[str]) -> Truth:
        match words:
            case ["!", *rest]:
                return _not(self._test(rest))
            case ["-z", word]:
                return _not(self._test([word]))
            case ["-n", word] | [word]:
                return None if word and not word.strip(UNKNOWN) else bool(word)
            case _ if UNKNOWN in "".join(words):
                return None
            case ["-d" | "-e" | "-f" | "-r", path]:
                return self._exists(path)
            case [left, "=" | "==" | "!=" as operator, right] if "*" not in right:
                return (left == right) != (operator == "!=")
        return None
