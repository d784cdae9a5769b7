"""The README's commands, run as written, and the links between the pages."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from buildcfg.profile import KEYS
from support.elves import sh
from support.parts import program, wheel_file
from support.verdicts import run

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def block(language, text=README):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_first_commands_print_what_the_readme_shows(here):
    program("make")
    shutil.copytree(ROOT / "examples/quickstart", "examples/quickstart")
    install, *commands = block("sh").splitlines()
    assert install.startswith("pip install .")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    output = sh("sh", "-ec", "\n".join(commands), env=os.environ | {"PATH": path})
    assert output.endswith(block("text"))


@pytest.mark.parts
@pytest.mark.parametrize("session", re.findall(r"(?s)```console\n(.*?)```", README), ids=len)
def test_the_readmes_examples_on_a_published_wheel(session, here):
    command, *shown, _ = session.splitlines()
    arguments = command.split()[2:]
    (name,) = (argument for argument in arguments if argument.endswith(".whl"))
    Path(name).symlink_to(wheel_file(name))
    assert run(*arguments).stdout.splitlines()[: len(shown)] == shown


def test_the_profile_page_has_a_valid_example_and_every_key(here):
    page = (ROOT / "docs/profiles.md").read_text()
    Path("example.toml").write_text(block("toml", page))
    assert run("gen", "--profile", "example.toml").exit_code == 0
    assert [key.name for key in KEYS[1:] if f"| `{key.name}` |" not in page] == []


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
    for page in pages:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
