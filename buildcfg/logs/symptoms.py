"""Finding the rules' symptoms in a log of any size, in constant memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

from buildcfg.rules import Rule, Symptom

_CHUNK = 1 << 20
_REACH = 1000
"""How much of a long line is read on each side of a telling word."""
_MOST_NAMES = 5
_SHOWN_BEFORE, _SHOWN_AFTER = 120, 80
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")


@dataclass
class Sighting:
    rule: Rule
    symptom: Symptom
    line: str
    """The first that shows it."""
    line_number: int
    names: list[tuple[tuple[str, str], ...]] = field(default_factory=list)
    """The pattern's named groups, for the first few lines in which they differ."""


class _Matcher:
    def __init__(self, rule: Rule, symptom: Symptom) -> None:
        self.rule, self.symptom = rule, symptom
        self.regex = re.compile(symptom.pattern)
        self.sighting: Sighting | None = None

    @property
    def has_enough(self) -> bool:
        most = _MOST_NAMES if self.regex.groupindex else 1
        return bool(self.sighting and len(self.sighting.names) >= most)

    def includes(self, other: "_Matcher") -> bool:
        """Whether this is the general case of the other: it takes its example, but not in turn."""
        takes = self.regex.search(other.symptom.example)
        return bool(takes and not other.regex.search(self.symptom.example))

    def record(self, match: re.Match[str], line_number: int) -> None:
        if not self.sighting:
            self.sighting = Sighting(self.rule, self.symptom, _excerpt(match), line_number)
        names = tuple((group, text) for group, text in match.groupdict().items() if text)
        if names not in self.sighting.names and not self.has_enough:
            self.sighting.names.append(names)


def find_symptoms(log: IO[bytes], rules: Iterable[Rule]) -> list[Sighting]:
    matchers = [_Matcher(rule, symptom) for rule in rules for symptom in rule.symptoms]
    narrower = {one: [other for other in matchers if one.includes(other)] for one in matchers}
    by_word = defaultdict(list)
    for matcher in matchers:
        for word in map(str.encode, telling_words(matcher.symptom.pattern)):
            by_word[word].append(matcher)
    for text, start, stop, first_line in _pieces(log):
        lines: dict[bytes, tuple[int, list[_Matcher]]] = {}
        for word, owners in by_word.items():
            if waiting := [matcher for matcher in owners if not matcher.has_enough]:
                for line, at in _lines_with(word, text, start, stop).items():
                    lines.setdefault(line, (at, []))[1].extend(waiting)
        for raw, (at, waiting) in sorted(lines.items(), key=lambda item: item[1][0]):
            decoded = _COLOUR_CODE.sub("", raw.decode(errors="replace"))
            for matcher in waiting:
                if matcher.has_enough or not (match := matcher.regex.search(decoded)):
                    continue
                if not any(other.regex.search(decoded) for other in narrower[matcher]):
                    number = 0 if matcher.sighting else first_line + text.count(b"\n", 0, at)
                    matcher.record(match, number)
    seen = [matcher.sighting for matcher in matchers if matcher.sighting]
    telling = [sighting for sighting in seen if not sighting.symptom.is_vague]
    return sorted(telling or seen, key=lambda sighting: sighting.line_number)


def telling_words(pattern: str) -> list[str]:
    """For each alternative of a pattern, the longest text that all its matches hold.

    Searching for these is far faster than running the patterns.
    """
    plain = re.sub(r"\\.|\[(?:\\.|[^\]])*\]", "\0", pattern)
    while (ungrouped := re.sub(r"\([^()]*\)", "\0", plain)) != plain:
        plain = ungrouped
    plain = re.sub(r".(?:[*?]|\{[\d,]*\})|[.+^$?]", "\0", plain)
    return [max(alternative.split("\0"), key=len) for alternative in plain.split("|")]


def _pieces(log: IO[bytes]) -> Iterator[tuple[bytes, int, int, int]]:
    """Overlapping texts, each with the span that is its own and the number of its first line."""
    text, start, first_line = b"", 0, 1
    while chunk := log.read(_CHUNK):
        text += chunk
        if len(text) > 4 * _REACH:
            yield text, start, len(text) - 2 * _REACH, first_line
            first_line += text.count(b"\n", 0, -4 * _REACH)
            text, start = text[-4 * _REACH :], 2 * _REACH
    yield text, start, len(text), first_line


def _lines_with(word: bytes, text: bytes, start: int, stop: int) -> dict[bytes, int]:
    """Each distinct line, with the place where it first holds the word."""
    lines: dict[bytes, int] = {}
    while start < stop and (at := text.find(word, start, stop + len(word))) >= 0:
        earliest, latest = max(at - _REACH, 0), at + _REACH
        begin = text.rfind(b"\n", earliest, at) + 1 or earliest
        end = text.find(b"\n", at, latest)
        lines.setdefault(text[begin : end if end >= 0 else latest], at)
        start = end + 1 if end >= 0 else at + _REACH // 2
    return lines


def _excerpt(match: re.Match[str]) -> str:
    begin, end = max(match.start() - _SHOWN_BEFORE, 0), match.end() + _SHOWN_AFTER
    return "..." * bool(begin) + match.string[begin:end].strip() + "..." * (end < len(match.string))
