"""What runs where, as text, Markdown or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from buildcfg.findings import Cell
from buildcfg.report.for_tools import finding_data, not_checked_data
from buildcfg.report.text import Painter, counted, first_few, printable
from buildcfg.report.verdict import by_cause, short_paths

_WORDS = {True: "yes", False: "no", None: "unknown"}
_COLOURS = {"yes": "green", "no": "red", "unknown": "yellow"}


def as_text(cells: Sequence[Cell], colour: bool = False) -> str:
    paint, rows = Painter(colour), [list(map(printable, row)) for row in _rows(cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for label, *words in rows:
        padded = (
            paint(word, _COLOURS.get(word)) + " " * (width - len(word))
            for word, width in zip(words, widths[1:], strict=True)
        )
        lines.append("  ".join([label.ljust(widths[0]), *padded]).rstrip())
    for heading, details in _reasons(cells):
        lines += ["", paint(printable(heading), bold=True)]
        lines += [f"  {printable(line)}" for line in details]
    return "\n".join(lines) + "\n"


def as_markdown(cells: Sequence[Cell]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))

    head, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in _rows(cells))
    lines = [head, "|---" * len(_rows(cells)[0]) + "|", *rows]
    for heading, details in _reasons(cells):
        lines += ["", f"**{escaped(heading)}**", "", *(f"- {escaped(line)}" for line in details)]
    return "\n".join(lines) + "\n"


def as_json(cells: Sequence[Cell]) -> str:
    data = [
        {
            "path": cell.path,
            "machine": cell.machine,
            "runs": cell.runs,
            "blocked_by": cell.blocked_by,
            "findings": list(map(finding_data, cell.verdict.findings)),
            "not_checked": list(map(not_checked_data, cell.verdict.not_checked)),
            "unreadable": list(map(vars, cell.verdict.unreadable)),
        }
        for cell in cells
    ]
    return json.dumps({"version": 1, "cells": data}, indent=2) + "\n"


def _rows(cells: Sequence[Cell]) -> list[list[str]]:
    by_path: dict[str, dict[str, str]] = defaultdict(dict)
    for cell in cells:
        by_path[cell.path][cell.machine] = _WORDS[cell.runs]
    machines = by_path[cells[0].path]
    return [["", *machines], *([path, *words.values()] for path, words in by_path.items())]


def _reasons(cells: Sequence[Cell]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A heading and its lines for each cell that needs a reason. Equal ones stand together."""
    machines = defaultdict(list)
    for cell in cells:
        if cell.runs is None:
            reasons = [entry.reason for entry in cell.verdict.not_checked]
            reasons += [f"{bad.path}: {bad.reason}" for bad in cell.verdict.unreadable]
            rest = [f"... and {len(reasons) - 3} more, which JSON lists"] if reasons[3:] else []
            machines[cell.path, "cannot be settled", (*reasons[:3], *rest)].append(cell.machine)
        elif cell.runs and (skipped := [entry.reason for entry in cell.verdict.not_checked]):
            outcome = f"runs, but {counted(len(skipped), 'file')} could not be judged"
            machines[cell.path, outcome, (skipped[0],)].append(cell.machine)
        elif not cell.runs:
            outcome = (
                f"is blocked by {first_few(cell.blocked_by, 4)}" if cell.blocked_by else "fails"
            )
            machines[cell.path, outcome, tuple(_errors(cell))].append(cell.machine)
    for (path, outcome, details), names in machines.items():
        yield f"{path} on {', '.join(dict.fromkeys(names))} {outcome}", details


def _errors(cell: Cell) -> Iterator[str]:
    errors = cell.verdict.errors
    short = short_paths((error.path for error in errors), cell.verdict.arguments)
    for first, *others in by_cause(errors):
        more = len({other.path for other in others} - {first.path})
        where = f"{short[first.path]} and {more} more" if more else short[first.path]
        yield f"[{first.rule}] {where}: {first.message}"
        yield f"fix: {first.fix}"
