"""Findings are data, and the text has one entry for each cause."""

import json
import re
import string
from pathlib import Path
from xml.etree import ElementTree

import pytest

import buildcfg
from buildcfg import rules
from buildcfg.facts.symbols import LIBCUDA
from buildcfg.report import phrases
from support.device_code import cuda_library
from support.elves import executable, library, runpath, wheel
from support.roots import Root, clear_variables
from support.verdicts import run, verify

pytestmark = pytest.mark.usefixtures("here")


def entries(text):
    return re.findall(r"(?m)^(?:error|warning)\[.*", text)


def kinds():
    for rule in rules.all_rules():
        module = __import__(rule.check.__module__, fromlist=["RULE"])
        yield from ((rule, kind) for kind in vars(module).values() if isinstance(kind, rules.Kind))


def fields(template):
    return [(name, phrase) for _, name, phrase, _ in string.Formatter().parse(template) if name]


def test_every_template_names_phrases_that_exist_and_no_fix_depends_on_what_varies():
    assert len(list(kinds())) > 100
    for rule, kind in kinds():
        fixes = [kind.builder_fix or rule.builder_fix, kind.user_fix or rule.user_fix]
        assert all(fixes), (rule.id, kind.name)
        for template in (kind.message, *fixes):
            assert all(hasattr(phrases, phrase or "few") for _, phrase in fields(template))
        used = {name for fix in fixes for name, _ in fields(fix)}
        assert used.isdisjoint(kind.varies), (rule.id, kind.name)


def test_rules_never_reach_for_the_disk_or_the_environment():
    for path in Path(rules.__file__).parent.glob("[a-z]*.py"):
        reach = re.search(r"artifact\.(tree|loader)\b|(?m:^import os)|\bopen\(", path.read_text())
        assert not reach, path.name


def test_a_rule_that_says_so_does_not_read_the_target():
    for rule in rules.all_rules():
        source = Path(rule.check.__code__.co_filename).read_text()
        assert rule.reads_target or "context.target" not in source, rule.id


def test_files_that_are_folded_together_share_the_fix_that_is_shown():
    shipped = {f"p/lib{n}/libdep.so.{n}": library(f"libdep.so.{n}") for n in (1, 2)}
    users = {
        f"p/{name}.so": library(f"{name}.so", f"libdep.so.{n}")
        for name, n in {"a": 1, "b": 1, "c": 2}.items()
    }
    path = wheel("p-1-py3-none-linux_x86_64.whl", shipped | users)
    text = run("verify", path).stdout
    assert [entry.split()[1] for entry in entries(text)] == ["p/a.so:", "p/c.so:"]
    assert "in 2 files, also p/b.so" in text
    assert re.findall(r"fix: Add (\S+)", text) == ["$ORIGIN/lib1", "$ORIGIN/lib2"]


def test_a_program_that_lacks_seven_libraries_has_all_seven_named(here, monkeypatch):
    clear_variables(monkeypatch)
    root = Root(here / "root").bare_metal().index()
    names = [f"libpart{number}.so.1" for number in range(7)]
    executable(root / "/opt/app", *(library(f"link/{name}") for name in names))
    text = run("doctor", "--root", root.path, "/opt/app").stdout
    assert all(name in text for name in names)


def test_json_names_every_missing_symbol():
    names = [f"missing_{number:03}" for number in range(500)]
    executable("app", library("libdep.so", defines=names), runpath("$ORIGIN"), imports=names)
    library("libdep.so")
    (found,) = verify("app").findings
    assert found["evidence"]["symbols"] == names
    assert "and 497 more" in found["message"]


@pytest.mark.parts
def test_cuda_13_files_on_driver_535_are_one_error_that_says_580():
    Path("out").mkdir()
    cuda_library("out/libsass.so", "13.0", "sass80", flags=["--compress-mode=size"])
    cuda_library("out/libptx.so", "13.0", "ptx80")
    library("out/libshared.so", library("link/libcudart.so.13"))
    library("out/libcalls.so", library(f"link/{LIBCUDA}"), imports=["cuCtxGetDevice_v2"])
    options = ("out", "--driver", "535", "--gpus", "A100")
    text = run("verify", *options).stdout
    (entry,) = entries(text)
    assert "580" in entry
    assert "550" not in text
    assert "FAILED: 1 error in" in text
    (fix,) = {found["fix"] for found in verify(*options).findings}
    advised = re.match(r"Use --driver (580[\d.]*\d)", fix)[1]
    assert verify("out", "--driver", advised, "--gpus", "A100").findings == []


def test_a_finding_has_its_kind_evidence_and_package():
    calls = library("a.so", library(f"link/{LIBCUDA}"), imports=["cuGetProcAddress_v2"])
    path = wheel("p-1.2-py3-none-linux_x86_64.whl", {"p/a.so": calls})
    (found,) = verify(path, "--driver", "470").findings
    assert (found["rule"], found["kind"]) == ("driver-symbol", "too-new")
    assert found["package"] == {"name": "p", "version": "1.2"}
    assert found["evidence"]["symbols"] == ["cuGetProcAddress_v2"]
    assert found["evidence"]["needs_driver"] == "525.60.13"
    (finding,) = buildcfg.verify(path, buildcfg.load_profile(None, {"cuda.driver": "470"})).errors
    assert json.loads(json.dumps(finding.evidence)) == found["evidence"]


def test_paths_are_short_unless_two_would_look_the_same(here):
    for name in ("one/lib/liba.so", "two/lib/liba.so"):
        library(name, runpath(name))
    assert entries(run("verify", here / "one").stdout)[0].split()[1] == "one/lib/liba.so:"
    both = entries(run("verify", here / "one/lib/liba.so", here / "two/lib/liba.so").stdout)
    assert [entry.split()[1] for entry in both] == [
        f"{here}/{n}/lib/liba.so:" for n in ("one", "two")
    ]


def test_rules_that_wait_for_a_key_are_a_count_unless_all_is_given():
    path = library("liba.so")
    unset = verify(path).data["not_checked"]
    first, summary = run("verify", path).stdout.splitlines()
    assert first.startswith(f"{len(unset)} rules not checked")
    assert "cuda.driver" in first
    assert summary == "PASSED: 0 errors in 1 file"
    whole = run("verify", path, "--all").stdout
    assert all(f"not checked[{entry['rule']}] {entry['reason']}" in whole for entry in unset)


def test_junit_cases_have_unique_names():
    path = library("liba.so", runpath("one", "two", "/a/stubs"))
    suite = ElementTree.fromstring(run("verify", path, "--format", "junit").stdout)
    names = [case.get("name") for case in suite.iter("testcase")]
    assert len(names) == len(set(names))
    assert len(suite.findall("*/*/failure")) == 3


def test_github_annotations_escape_what_the_runner_would_read():
    path = library("a,b:c 100%\n::error::.so", runpath("here", "/ci/build"), soname="a.so")
    result = run("verify", path, "--format", "github")
    error, warning, summary = result.stdout.splitlines()
    file = r"file=a%2Cb%3Ac 100%25\n%3A%3Aerror%3A%3A.so"
    assert error.startswith(f"::error {file},title=buildcfg unsafe-rpath::")
    assert "%0AFix: Start the entry" in error
    assert warning.startswith(f"::warning {file},")
    assert (result.exit_code, summary) == (1, "FAILED: 1 error, 1 warning in 1 file")
