"""Functions are emptied before a source is parsed, which must change no answer."""

import random
import re
import sysconfig
from pathlib import Path

import pytest

from buildcfg.sources import import_statements
from buildcfg.sources.import_statements import Module, find_imports

GUARDED = "try:\n    import core\nexcept ImportError:\n    pass\n"


def imports(source, name="core"):
    return find_imports(source, Module(name, frozenset([name]), []))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "before",
    [
        'def f():\n    """\nunindented\n    """\n',
        'TEXT = """\ndef f():\n    pass"""\n',
        "def f():\n    return [\n1,\n]\n",
        "def f():\n    return 1 + \\\n2\n",
        "def f(\n    a,\n):\n# a comment\n\n    return a\n",
        "class A:\n    @property\n    def f(self):\n        pass\n    b = 1\n",
        "def f():\n\treturn 1\n",
    ],
)
def test_a_function_of_any_layout_is_passed_over(before, newline):
    assert imports((before + GUARDED).replace("\n", newline).encode()) == ["guarded"]


def test_a_source_past_the_limit_is_still_read_if_it_is_mostly_functions():
    function = "def f():\n" + "    core.call(1, 2, 3)\n" * 100
    assert imports((GUARDED + function * 500).encode()) == ["guarded"]


def test_the_answers_are_those_of_the_whole_source(monkeypatch):
    chance = random.Random(1)
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    questions = []
    for source in map(Path.read_bytes, chance.sample(paths, 60)):
        if names := re.findall(rb"(?m)^ +import (\w+)", source):
            questions.append((source, chance.choice(names).decode()))
    answers = [imports(*question) for question in questions]
    assert {"conditional", "guarded"} <= {kind for answer in answers for kind in answer}
    monkeypatch.setattr(import_statements, "_without_other_functions", lambda source, _: source)
    assert answers == [imports(*question) for question in questions]
