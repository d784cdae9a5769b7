"""A verdict as text for people: one entry for each cause, worst first."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from buildcfg.facts.libraries import is_system_library
from buildcfg.findings import Finding, Verdict
from buildcfg.report.text import Painter, counted, first_few, printable

_COLOURS = {"error": "red", "warning": "yellow", "note": "blue"}
_MOST_PACKAGES = 20
_MOST_SHOWN = 3

Entry = list[Finding]
"""The findings of one cause, the worst first."""


def as_text(
    verdict: Verdict, strict: bool = False, colour: bool = False, whole: bool = False
) -> str:
    """With `whole`, every finding is an entry of its own, and notes are shown too."""
    paint = Painter(colour)
    findings = [*verdict.findings, *verdict.notes] if whole else verdict.findings
    entries = [[finding] for finding in findings] if whole else by_cause(findings)
    short = short_paths((finding.path for finding in findings), verdict.arguments)
    lines = []
    for _, run in groupby(entries, lambda entry: (entry[0].severity, entry[0].rule, entry[0].kind)):
        lines += [*_entries(list(run), short, paint, whole), ""]
    lines += map(printable, _remarks(verdict, whole))
    return "\n".join([*lines, _summary(verdict, strict, paint)]) + "\n"


def by_cause(findings: Iterable[Finding]) -> list[Entry]:
    """Findings are folded together only where they also share their fix."""
    entries = defaultdict(list)
    for finding in findings:
        entries[finding.cause, finding.fix].append(finding)
    return list(entries.values())


def short_paths(paths: Iterable[str], arguments: Sequence[str]) -> dict[str, str]:
    """Each path without the folders that tell nothing, unless two would then look the same."""
    parents = sorted({os.path.dirname(a.rstrip("/")) + "/" for a in arguments if a[0] == "/"})

    def shorten(path: str) -> str:
        if inside := re.search(
            r".*(?:/(?:site|dist)-packages|\.whl|\.conda|\.tar\.bz2)/(.+)", path
        ):
            return inside[1]
        return next(
            (path.removeprefix(p) for p in parents if p != "/" and path.startswith(p)), path
        )

    short = {path: shorten(path) for path in paths}
    counts = Counter(short.values())
    return {path: name if counts[name] == 1 else path for path, name in short.items()}


def _entries(
    entries: list[Entry], short: dict[str, str], paint: Painter, whole: bool
) -> Iterator[str]:
    """Entries of one kind. Neighbours with the same fix show it once."""
    shown = entries if whole or entries[0][0].severity == "error" else entries[:_MOST_SHOWN]
    for fix, neighbours in groupby(shown, lambda entry: entry[0].fix):
        for entry in neighbours:
            first = entry[0]
            label = paint(f"{first.severity}[{first.rule}]", _COLOURS[first.severity], bold=True)
            paths = list(dict.fromkeys(printable(short[finding.path]) for finding in entry))
            yield f"{label} {paint(paths[0], bold=True)}: {printable(first.message)}"
            if len(paths) > 1:
                yield f"  the same cause in {len(paths)} files, also {first_few(paths[1:], 2)}"
            if rules := sorted({finding.rule for finding in entry} - {first.rule}):
                yield f"  it also breaks {' and '.join(rules)}; --all has the details"
            if packages := dict.fromkeys(" ".join(f.package) for f in entry if f.package):
                most = len(packages) if whole else _MOST_PACKAGES
                label = "package" if len(packages) == 1 else "packages"
                yield f"  {label}: {printable(first_few(packages, most))}"
        yield f"  {paint('fix:', 'cyan')} {printable(fix)}"
    if len(entries) > len(shown):
        yield f"  ... and {len(entries) - len(shown)} more of this kind; --all lists them"


def _remarks(verdict: Verdict, whole: bool) -> Iterator[str]:
    most = 1 << 30 if whole else _MOST_SHOWN
    waived = defaultdict(list)
    for each in verdict.waived:
        waived[each.finding.rule, each.reason].append(each.finding.path)
    for (rule, reason), paths in waived.items():
        yield f"waived[{rule}] {first_few(dict.fromkeys(paths), most)}: {reason}"
    for waiver in verdict.unused_waivers:
        yield f"unused waiver: {waiver}"
    reasons_by_rule = defaultdict(list)
    for entry in verdict.not_checked:
        if entry.promised or whole:
            reasons_by_rule[entry.rule].append(entry.reason)
    for rule, reasons in reasons_by_rule.items():
        yield from (f"not checked[{rule}] {reason}" for reason in reasons[:most])
        if len(reasons) > most:
            yield f"  ... and {len(reasons) - most} more like it; --all lists them"
    if (unset := [entry for entry in verdict.not_checked if not entry.promised]) and not whole:
        keys = ", ".join(sorted({entry.keys[0] for entry in unset}))
        yield f"{counted(len(unset), 'rule')} not checked; to turn them on, set {keys}"
    if external := [name for name in verdict.external if not is_system_library(name)]:
        yield f"external, judged by name: {first_few(external, most * 4)}"


def _summary(verdict: Verdict, strict: bool, paint: Painter) -> str:
    severities = Counter(
        entry[0].severity for entry in by_cause([*verdict.findings, *verdict.notes])
    )
    counts = {
        **{severity: severities[severity] for severity in ("error", "warning", "note")},
        "unreadable file": len(verdict.unreadable),
        "undecided check": sum(entry.promised for entry in verdict.not_checked),
        "waived finding": len(verdict.waived),
    }
    parts = [counted(count, noun) for noun, count in counts.items() if count or noun == "error"]
    words = [("PASSED", "green"), ("FAILED", "red"), ("INCOMPLETE", "red")]
    word, colour = words[verdict.exit_status(strict)]
    files = f" in {counted(verdict.file_count, 'file')}" if verdict.file_count else ""
    return f"{paint(word, colour, bold=True)}: {', '.join(parts)}{files}"
