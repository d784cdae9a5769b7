"""Print docs/rules.md, which is made from the rules themselves.

python scripts/rule_reference.py > docs/rules.md
"""

import textwrap
from collections.abc import Iterator

from buildcfg.rules import RUNNING, Rule, all_rules

_OPENING = """\
<!-- Made by scripts/rule_reference.py from buildcfg/rules/. Edit those, not this page. -->

# Rules

An **error** fails on some machine of the profile, or breaks its promise. A **warning** is a hazard
that someone can act on, and a **note** is true but harmless. `matrix` uses the rules of `doctor`.
`buildcfg explain RULE` prints a rule, and `buildcfg explain TEXT` finds the rule behind an
error line.

| Rule | Finds | Used by |
|---|---|---|"""


def commands(rule: Rule) -> str:
    used = {
        "gen": rule.check_profile,
        "verify": rule.stages - RUNNING,
        "doctor": rule.stages & RUNNING,
    }
    return ", ".join(name for name, is_used in used.items() if is_used)


def paragraph(text: str) -> str:
    escaped = text.replace("*", r"\*").replace("<", r"\<")
    return "\n" + textwrap.fill(escaped, 100, break_on_hyphens=False, break_long_words=False)


def lines() -> Iterator[str]:
    yield _OPENING
    for rule in all_rules():
        summary = rule.summary.replace("*", r"\*")
        yield f"| [{rule.id}](#{rule.id}) | {summary} | {commands(rule)} |"
    for rule in all_rules():
        yield f"\n## {rule.id}"
        yield paragraph(rule.explanation)
        if rule.stages - RUNNING:
            yield paragraph(f"If you build the file: {rule.builder_fix}")
        if rule.stages & RUNNING:
            yield paragraph(f"If you installed the file: {rule.user_fix}")
        if examples := [symptom.example for symptom in rule.symptoms]:
            yield "\n".join(["\nErrors that `explain` files here:\n", "```text", *examples, "```"])


if __name__ == "__main__":
    print(*lines(), sep="\n")
