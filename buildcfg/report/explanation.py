"""Rules and explained errors as text."""

import textwrap
from collections.abc import Iterable

from buildcfg.logs.explanation import Explanation
from buildcfg.report.text import Painter, printable
from buildcfg.rules import Rule

_WIDTH = 100


def rule_list(rules: Iterable[Rule], colour: bool = False) -> str:
    paint = Painter(colour)
    lines = [f"{paint(rule.id.ljust(19), bold=True)} {rule.summary}" for rule in rules]
    return "\n".join([*lines, "", "`buildcfg explain RULE` says more.", ""])


def one_rule(rule: Rule, colour: bool = False) -> str:
    paint = Painter(colour)
    lines = [f"{paint(rule.id, bold=True)}: {rule.summary}", ""]
    lines += [_wrapped(rule.explanation), "", _wrapped(f"Fix: {rule.usual_fix}")]
    if rule.symptoms:
        lines += ["", "It prints errors such as:", *(f"  {s.example}" for s in rule.symptoms)]
    return "\n".join(lines) + "\n"


def explained(found: Iterable[Explanation], with_numbers: bool, colour: bool = False) -> str:
    paint = Painter(colour)
    blocks = []
    for each in found:
        where = f"line {each.line_number}: " if with_numbers else ""
        parts = [("cause:", each.cause), *(("", fact) for fact in each.facts)]
        parts += [("check:", each.command), ("fix:", each.cure)]
        lines = [f"{paint(f'[{each.rule}]', bold=True)} {where}{printable(each.line)}"]
        lines += [_wrapped(printable(text), f"  {label:7}") for label, text in parts]
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _wrapped(text: str, lead: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
