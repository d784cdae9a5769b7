"""A verdict for other programs: JSON, JUnit XML, and GitHub's workflow annotations."""

from collections import Counter
from typing import Any

from buildcfg.findings import Finding, NotChecked, Verdict
from buildcfg.report.text import printable
from buildcfg.report.verdict import as_text, by_cause


def finding_data(finding: Finding) -> dict[str, Any]:
    return vars(finding) | {"package": finding.package and finding.package._asdict()}


def not_checked_data(entry: NotChecked) -> dict[str, Any]:
    return {"rule": entry.rule, "reason": entry.reason, "promised": entry.promised}


def as_json(verdict: Verdict, strict: bool = False, more: dict[str, object] | None = None) -> str:
    import json

    document = {
        "version": 1,
        "passed": verdict.exit_status(strict) == 0,
        "file_count": verdict.file_count,
        "findings": list(map(finding_data, verdict.findings)),
        "notes": list(map(finding_data, verdict.notes)),
        "not_checked": list(map(not_checked_data, verdict.not_checked)),
        "keys_to_set": sorted({key for entry in verdict.not_checked for key in entry.keys}),
        "waived": [finding_data(each.finding) | {"reason": each.reason} for each in verdict.waived],
        "unused_waivers": verdict.unused_waivers,
        "unreadable": list(map(vars, verdict.unreadable)),
        "external": verdict.external,
    }
    return json.dumps(document | (more or {}), indent=2) + "\n"


def as_github(verdict: Verdict, strict: bool = False) -> str:
    """One annotation for each cause, and then the summary line."""
    lines = []

    def annotate(level: str, title: str, path: str | None, *text: str) -> None:
        properties = f"title={_escaped(f'buildcfg {title}', ':,')}"
        if path:
            properties = f"file={_escaped(path, ':,')},{properties}"
        lines.append(f"::{level} {properties}::{'%0A'.join(_escaped(line) for line in text)}")

    for bad in verdict.unreadable:
        annotate("error", "unreadable", bad.path, f"{bad.path}: {bad.reason}")
    for first, *others in by_cause(verdict.findings):
        text = [f"{first.path}: {first.message}"]
        if paths := [path for path in dict.fromkeys(f.path for f in others) if path != first.path]:
            text.append(f"The same cause in: {', '.join(paths)}")
        path = None if first.path.startswith("(") else first.path
        annotate(
            "error" if strict else first.severity, first.rule, path, *text, f"Fix: {first.fix}"
        )
    for entry in verdict.not_checked:
        if entry.promised:
            annotate(
                "error" if strict else "notice", entry.rule, None, f"Not checked: {entry.reason}"
            )
    return "\n".join([*lines, as_text(verdict, strict).splitlines()[-1]]) + "\n"


def _escaped(text: str, also: str = "") -> str:
    """As the runner reads a workflow command; a property also escapes its separators."""
    return printable(text).translate({ord(char): f"%{ord(char):02X}" for char in "%" + also})


def as_junit(verdict: Verdict, strict: bool = False) -> str:
    """One test case for each finding, and one for each rule that has none."""
    from xml.etree import ElementTree

    suite = ElementTree.Element("testsuite", name="buildcfg")
    names: Counter[str] = Counter()

    def add(rule: str, name: str, outcome: str = "", message: str = "", detail: str = "") -> None:
        # CI servers merge cases of one name, and would show only the last.
        unique = name = printable(name)
        while names[unique]:
            names[name] += 1
            unique = f"{name} ({names[name]})"
        names[unique] += 1
        case = ElementTree.SubElement(suite, "testcase", classname=rule, name=unique)
        if outcome == "system-out":
            ElementTree.SubElement(case, outcome).text = printable(f"warning: {message}. {detail}")
        elif outcome:
            result = ElementTree.SubElement(case, outcome, message=printable(message))
            result.text = printable(detail)

    for bad in verdict.unreadable:
        add("unreadable", bad.path, "error", bad.reason)
    for found in verdict.findings:
        outcome = "failure" if strict or found.severity == "error" else "system-out"
        add(found.rule, found.path, outcome, found.message, found.fix)
    for each in verdict.waived:
        add(each.finding.rule, each.finding.path, "skipped", f"waived: {each.reason}")
    for entry in verdict.not_checked:
        outcome = "failure" if strict and entry.promised else "skipped"
        add(entry.rule, f"{entry.rule} not checked", outcome, entry.reason)
    for waiver in verdict.unused_waivers:
        add("unused-waiver", waiver, "skipped", "it matches no finding")
    mentioned = {case.get("classname") for case in suite}
    for rule in verdict.rules:
        if rule not in mentioned:
            add(rule, rule)
    suite.set("tests", str(len(suite)))
    for attribute, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    document: bytes = ElementTree.tostring(suites, "us-ascii", xml_declaration=True)
    return document.decode() + "\n"
