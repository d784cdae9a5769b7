"""How `verify` reports: text, JSON, JUnit, waivers and exit statuses."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

import buildcfg
from buildcfg.findings import Finding, Verdict
from buildcfg.report.for_tools import as_junit
from buildcfg.report.verdict import as_text
from buildcfg.rules import PROFILE_RULES, all_rules, rule_ids
from support.elves import library, runpath, wheel
from support.verdicts import run, verify

pytestmark = pytest.mark.usefixtures("here")

SCHEMAS = Path(__file__).parents[2] / "docs/schemas"
WAIVERS = """
[[waive]]
rule = "unsafe-rpath"
path = "lib/libvendor.so"
reason = "The vendor sets it."

[[waive]]
rule = "exec-stack"
reason = "Long fixed."
"""


@pytest.fixture
def mixed():
    """One error, one warning and one waived finding."""
    library("out/lib/libvendor.so", runpath("here"))
    library("out/lib/libown.so", runpath("/cuda/stubs", "/ci/build"))
    Path("profile.toml").write_text(WAIVERS)
    return ("out", "--profile", "profile.toml")


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "buildcfg", *arguments]
    settings = {
        "PYTHONPATH": str(Path(buildcfg.__file__).parents[1]),
        "TERM": "xterm",
    } | environment
    subprocess.run(command, stdout=theirs, env=settings, check=False)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16).decode()


def test_rules_are_named_after_their_files():
    assert [rule.id for rule in all_rules()] == rule_ids()
    assert {rule.id for rule in all_rules() if rule.check_profile} == set(PROFILE_RULES)


def test_text(mixed):
    result = run("verify", *mixed)
    lines = result.stdout.splitlines()
    assert lines[0] == (
        "error[stub-rpath] out/lib/libown.so: has the stubs folder /cuda/stubs in its RUNPATH"
    )
    assert lines[1].startswith("  fix: Link with")
    assert "waived[unsafe-rpath] out/lib/libvendor.so: The vendor sets it." in lines
    assert "unused waiver: exec-stack for *" in lines
    assert lines[-1] == "FAILED: 1 error, 1 warning, 1 waived finding in 2 files"
    assert (result.exit_code, result.stderr) == (1, "")


def test_json(mixed):
    report = verify(*mixed)
    jsonschema.validate(report.data, json.loads((SCHEMAS / "verify.json").read_text()))
    assert [entry["reason"] for entry in report.data["waived"]] == ["The vendor sets it."]
    assert {"rule": "gpu-coverage", "reason": "cuda.gpus is not set", "promised": False} in (
        report.data["not_checked"]
    )


@pytest.mark.parametrize(("options", "failures"), [([], 1), (["--strict"], 2)])
def test_junit(mixed, options, failures):
    result = run("verify", *mixed, *options, "--format", "junit")
    suite = ElementTree.fromstring(result.stdout).find("testsuite")
    assert (result.exit_code, suite.get("failures")) == (1, str(failures))
    assert suite.find("*[@classname='stub-rpath']/failure") is not None
    assert suite.find("*[@classname='gpu-coverage']/skipped") is not None


@given(st.text(st.characters(), min_size=1))
def test_any_text_stays_one_line_and_valid_xml(text):
    verdict = Verdict(findings=(Finding("machine", "error", text, text, text),), file_count=1)
    assert len(as_text(verdict).splitlines()) == 4
    assert "\x1b" not in as_text(verdict)
    case = ElementTree.fromstring(as_junit(verdict)).find("*/testcase")
    assert not text.isprintable() or case.get("name") == case.find("failure").get("message") == text


def test_many_files_with_one_cause_read_as_one_finding():
    sources = [library(f"{name}.so", imports=[name]) for name in ("pthread_once", "dlopen")]
    members = {f"p/m{number}.so": sources[number % 2] for number in range(120)}
    path = wheel("p-1-py3-none-linux_x86_64.whl", members)
    text = run("verify", path, "--glibc", "2.28").stdout
    assert text.count("error[") == 1
    assert "120 files" in text.splitlines()[1]
    assert "p/m119.so" in run("verify", path, "--glibc", "2.28", "--all").stdout
    assert len(verify(path, "--glibc", "2.28").findings) == 120


def test_colour_only_on_a_terminal(mixed):
    assert "\x1b[" in on_a_terminal("verify", *mixed)
    plain = on_a_terminal("verify", *mixed, NO_COLOR="1")
    assert "FAILED" in plain
    assert "\x1b[" not in plain


def test_the_python_api(mixed):
    profile = buildcfg.load_profile("profile.toml", {"system.arch": "x86_64"})
    verdict = buildcfg.verify(Path("out"), profile)
    assert not verdict.passed
    assert [finding.rule for finding in verdict.errors] == ["stub-rpath"]
    assert buildcfg.inspect(["out"]).machines == ["x86_64"]
    with pytest.raises(buildcfg.BuildcfgError, match="nothing to check"):
        buildcfg.verify([], profile)


def test_shell_completion_offers_profiles():
    words = {"COMP_WORDS": "buildcfg verify --profile cpu-", "COMP_CWORD": "3"}
    result = run(env=words | {"_BUILDCFG_COMPLETE": "bash_complete"}, prog_name="buildcfg")
    assert result.stdout.split() == ["plain,cpu-mkl", "plain,cpu-openblas"]
