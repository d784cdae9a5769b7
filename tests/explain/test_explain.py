import csv
import io
import json
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import buildcfg
from buildcfg.logs.symptoms import telling_words
from buildcfg.rules import all_rules, rule_ids
from support.verdicts import run

# Error lines from public reports and from reproductions of them; the rules are model-labelled.
with Path(__file__).with_name("errors.tsv").open() as table:
    ERRORS = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
SYMPTOMS = [(rule.id, symptom) for rule in all_rules() for symptom in rule.symptoms]


def rules_for(log):
    return [each.rule for each in buildcfg.explain(log)]


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: error["source"])
def test_a_reported_error_gets_its_rule_and_no_other(error):
    assert rules_for(error["line"]) == [error["rule"]]


@pytest.mark.parametrize(("rule", "symptom"), SYMPTOMS, ids=[rule for rule, _ in SYMPTOMS])
def test_each_symptom_is_found_by_its_example_and_is_quick_to_search(rule, symptom):
    assert (rule, symptom.cause) in [(e.rule, e.cause) for e in buildcfg.explain(symptom.example)]
    assert min(len(words[0]) for words in telling_words(symptom.pattern)) >= 5


@given(st.data())
def test_the_quick_search_loses_no_match(data):
    pattern = data.draw(st.sampled_from([symptom.pattern for _, symptom in SYMPTOMS]))
    line = data.draw(st.from_regex(re.compile(pattern, re.ASCII)))
    assert any(all(word in line for word in words) for words in telling_words(pattern))


@pytest.mark.parametrize(
    ("line", "fact"),
    [
        ("undefined symbol: nvmlDeviceGetComputeRunningProcesses_v2", "arrived in driver 450.66"),
        ("undefined symbol: nvmlDeviceGetComputeRunningProcesses_v3", "absent from 535.98"),
        ("undefined symbol: nvmlFromTheFuture", "unknown to buildcfg's tables"),
        ("libcufft.so.11: cannot open shared object file", "belongs to CUDA 12"),
        ("libnvcuvid.so.1: cannot open shared object file", "capability video"),
        ("version `GLIBC_ABI_DT_RELR' not found", "needs glibc 2.36"),
        ("Unsupported gpu architecture 'compute_90'", "CUDA 11.8 and newer"),
        ("unrecognized relocation (0x2a)", "needs GNU ld 2.26"),
        ("invalid relocation type 42", "needs GNU ld 2.26"),
    ],
)
def test_the_tables_speak(line, fact):
    assert fact in " ".join(buildcfg.explain(line)[0].facts)


def test_a_log_gives_each_cause_once_in_order_and_drops_the_vague():
    log = (
        b"[ 1%] Building\r\n\xff\0\n" + b"ld: cannot find \x1b[1m-lm\nld: cannot find -lcuda\n" * 3
    )
    log += b"collect2: error: ld returned 1 exit status\nIllegal instruction"
    result = run("explain", "-", "--format", "json", input=log)
    found = json.loads(result.stdout)["explanations"]
    assert [(e["rule"], e["line_number"]) for e in found] == [("stub-rpath", 4), ("cpu-level", 10)]
    assert all(each["command"] and each["cure"] for each in found)


@pytest.mark.parametrize("filler", [b"x", b"\n"])
def test_an_error_is_whole_wherever_the_pieces_of_the_log_meet(filler):
    symbol = "nvmlDeviceGetComputeRunningProcesses_v2"
    for before in (10, 30, 2010, 2030, 4010):
        start = filler * ((1 << 20) - before)
        log = start + f" undefined symbol: {symbol} ".encode() + filler * 9000
        (found,) = buildcfg.explain(io.BytesIO(log))
        assert found.facts == (f"{symbol} arrived in driver 450.66.",)
        assert found.line_number == start.count(b"\n") + 1


def test_one_endless_line_takes_constant_memory():
    class Log:
        pieces = iter([b"\0\xff unsupported " * 70_000] * 20 + [b"Illegal instruction", b""])

        def read(self, size):
            return next(self.pieces)

    tracemalloc.start()
    found = buildcfg.explain(Log())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [each.rule for each in found] == ["cpu-level"]
    assert len(found[0].line) < 300
    assert peak < 10 << 20


def test_the_list_and_each_rule():
    listed = run("explain").stdout
    for rule in all_rules():
        assert f"{rule.id} " in listed
        assert (
            rule.explanation.split()
            == run("explain", rule.id.upper()).stdout.split("\n\n")[1].split()
        )
    data = json.loads(run("explain", "--format", "json").stdout)
    assert [each["id"] for each in data["rules"]] == rule_ids()


def test_unquoted_words_and_files(here):
    assert "[stub-rpath]" in run("explain", "ld:", "cannot", "find", "-lcuda").stdout
    Path("build.log").write_text("fine\nld: cannot find -lcuda\x1b]0;title\n")
    output = run("explain", "build.log").stdout
    assert "line 2" in output
    assert "\x1b" not in output


def test_it_says_when_it_knows_nothing():
    for result in (run("explain", "the moon is cheese"), run("explain", "-", input=b"")):
        assert (result.exit_code, "knows no error" in result.stdout) == (1, True)
    misspelled = run("explain", "driver-symbl")
    assert (misspelled.exit_code, "'driver-symbol'?" in misspelled.stderr) == (2, True)
