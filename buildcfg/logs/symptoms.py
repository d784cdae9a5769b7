"""Finding the rules' symptoms in a log of any size, in constant memory."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import IO, NamedTuple

from buildcfg.logs.text import Piece, Reading, pieces, search_key
from buildcfg.rules import Rule, Symptom

_MOST_NAMES = 1000
"""How many different symbols or libraries are collected for one symptom."""
_SHOWN_BEFORE, _SHOWN_AFTER = 120, 80

Names = tuple[tuple[str, str], ...]
"""The named groups of a symptom's pattern, each with the text that it matched."""


class Sighting(NamedTuple):
    rule: Rule
    symptom: Symptom
    names: Names
    line: str
    """The first that shows the symptom with these names."""
    line_number: int
    context: str
    """The match and a few words on each side, with no spaces, so that wrapping does not show."""


class _Matcher:
    def __init__(self, rule: Rule, symptom: Symptom, everyone: list["_Matcher"]) -> None:
        self.rule, self.symptom, self.everyone = rule, symptom, everyone
        self.sightings: dict[Names, Sighting] = {}

    @cached_property
    def regex(self) -> re.Pattern[str]:
        # Joining wrapped lines may drop a space or double it.
        return re.compile(re.sub(r"(?: |\\s)[+*?]?(?![^\[]*\])", r"\\s*", self.symptom.pattern))

    @cached_property
    def narrower(self) -> list["_Matcher"]:
        """The special cases of this symptom: it takes their examples, and they do not take its."""
        return [
            other
            for other in self.everyone
            if self.regex.search(other.symptom.example)
            and not other.regex.search(self.symptom.example)
        ]

    @property
    def has_enough(self) -> bool:
        return len(self.sightings) >= _MOST_NAMES or () in self.sightings

    def match(self, reading: Reading) -> re.Match[str] | None:
        """The match that holds the telling word, not one on a line nearby."""
        for match in self.regex.finditer(reading.text):
            if match.end() > reading.start:
                return match if match.start() < reading.end else None
        return None


def find_symptoms(
    log: IO[bytes], rules: Iterable[Rule], likelihood: Callable[[Names], int]
) -> list[Sighting]:
    """In the order of the log. `likelihood` chooses between readings of a name at a line's end."""
    matchers: list[_Matcher] = []
    matchers += [_Matcher(rule, symptom, matchers) for rule in rules for symptom in rule.symptoms]
    searches = [
        (matcher, list(map(search_key, words)))
        for matcher in matchers
        for words in telling_words(matcher.symptom.pattern)
    ]
    for piece in pieces(log):
        for matcher, words in [search for search in searches if not search[0].has_enough]:
            _search(piece, matcher, words, likelihood)
    seen = [sighting for matcher in matchers for sighting in matcher.sightings.values()]
    telling = [sighting for sighting in seen if not sighting.symptom.is_vague]
    return sorted(telling or seen, key=lambda sighting: sighting.line_number)


def _search(
    piece: Piece, matcher: _Matcher, words: list[bytes], likelihood: Callable[[Names], int]
) -> None:
    for span in piece.places_of(words):
        readings = piece.readings(*span)
        found = [(match, reading) for reading in readings if (match := matcher.match(reading))]
        if not found:
            continue
        match, reading = max(found, key=lambda pair: likelihood(_names(pair[0])))
        names, number = _names(match), piece.line_number(span[0])
        # Another alternative of the pattern may have seen the same on a later line.
        if names not in matcher.sightings or number < matcher.sightings[names].line_number:
            if any(other.match(each) for other in matcher.narrower for each in readings):
                continue
            line = _excerpt(match) if reading.is_one_line else " ".join(match[0].split())[:300]
            joined = readings[-1]
            near = joined.text[max(joined.start - 30, 0) : joined.start + len(match[0]) + 30]
            matcher.sightings[names] = Sighting(
                matcher.rule, matcher.symptom, names, line, number, "".join(near.split())
            )
        if matcher.has_enough:
            return


def telling_words(pattern: str) -> list[list[str]]:
    """For each alternative of a pattern, the texts that all its matches hold, longest first.

    Searching for these is far faster than running the patterns.
    """
    plain = re.sub(r"\\.|\[(?:\\.|[^\]])*\]", "\0", pattern)
    while (ungrouped := re.sub(r"\([^()]*\)", "\0", plain)) != plain:
        plain = ungrouped
    plain = re.sub(r".(?:[*?]|\{[\d,]*\})|[.+^$?]", "\0", plain)
    return [sorted(words.split("\0"), key=len, reverse=True) for words in plain.split("|")]


def _names(match: re.Match[str]) -> Names:
    return tuple((group, text.strip()) for group, text in match.groupdict().items() if text)


def _excerpt(match: re.Match[str]) -> str:
    begin, end = max(match.start() - _SHOWN_BEFORE, 0), match.end() + _SHOWN_AFTER
    head = "..." if begin else ""
    tail = "..." if end < len(match.string) else ""
    return head + match.string[begin:end].strip() + tail
