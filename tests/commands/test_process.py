"""The command as a process: odd streams, odd names, and the user's files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from buildcfg import load_profile
from buildcfg.cli.output import write_result
from buildcfg.errors import BuildcfgError
from support.elves import library, runpath
from support.verdicts import run

pytestmark = pytest.mark.usefixtures("here")

ROOT = Path(__file__).parents[2]
FORGED = "x\nPASSED: forged\x1b[2K\u2028"


def shell(line, **environment):
    """Runs a shell line in which `buildcfg` is this checkout's."""
    script = f'buildcfg() {{ "$0" -m buildcfg "$@"; }}; {line}'
    env = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    done = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, env=env)
    assert b"Traceback" not in done.stderr
    return done


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("verify a.so >&-", 2, b"error: Bad file descriptor\n"),
        ("--help >/dev/full", 2, b"error: No space left on device\n"),
        ("verify --help >/dev/full", 2, b"error: No space left on device\n"),
        ("explain - <&-", 2, b"error: cannot read standard input: Bad file descriptor\n"),
        ("gen -o flags.cmake >&- <&-", 0, b""),
        ("verify a.so 2>&-", 0, b""),
        ("verify gone.so 2>&-", 2, b""),
        ("verify gone.so 2>/dev/full", 2, b""),
        ("verify --no-such-option 2>/dev/full", 2, b""),
    ],
)
def test_a_closed_or_full_stream(line, status, message):
    library("a.so")
    done = shell(f"buildcfg {line}")
    assert (done.returncode, done.stderr) == (status, message)
    assert b"error" not in done.stdout.replace(b"errors", b"")


def test_a_name_that_the_output_cannot_spell():
    library("\u5e93.so", runpath("/cuda/stubs"))
    done = shell("buildcfg verify ./*.so", PYTHONIOENCODING="latin-1")
    assert (done.returncode, rb"\u5e93.so" in done.stdout) == (1, True)


def test_a_deleted_working_folder():
    done = shell("mkdir gone; cd gone; rmdir ../gone; buildcfg gen --cuda-root cuda")
    assert (done.returncode, done.stderr) == (2, b"error: the working folder has been deleted\n")


def test_a_bug_is_not_taken_for_a_verdict():
    Path("sitecustomize.py").write_text("import click; click.echo = None")
    done = shell("buildcfg profiles", PYTHONPATH=f".:{ROOT}", BUILDCFG_TRACEBACK="")
    assert done.returncode == 2
    assert done.stderr.startswith(b"error: internal error: TypeError")


@pytest.mark.parametrize(
    "arguments",
    [
        ["verify", "{}"],
        ["verify", "{}/empty"],
        ["verify", "{}/gone"],
        ["verify", "{}", "--search", "{}/gone"],
        ["verify", "{}", "--profile", "{}/p.toml"],
        ["verify", "{}", "--profile", "{}/gone.toml"],
        ["inspect", "{}"],
        ["diff", "{}", "{}/empty"],
        ["diff", "plain.so", "{}"],
        ["diff", "{}", "{}", "{}"],
        ["doctor", "{}"],
        ["doctor", "--root", "{}"],
        ["matrix", "{}", "--on", "A100@470"],
        ["matrix", "plain.so", "--on", "{}/p.toml"],
        ["run", "--dir", "{}/a.so", "--", "true"],
        ["gen", "-o", "{}/gone/flags.cmake"],
        ["gen", "--check", "{}/p.toml"],
        ["gen", "--project", "{}/p.toml"],
        ["explain", "{}/a.so"],
        ["--{}"],
    ],
    ids=" ".join,
)
def test_no_name_forges_a_line(arguments):
    library("plain.so")
    library(f"{FORGED}/a.so", runpath(f"/{FORGED}/stubs"), imports=["cuGetProcAddress_v2"])
    Path(FORGED, "empty").mkdir()
    Path(FORGED, "p.toml").write_text('"x\\nPASSED: forged" = 1')
    result = run(*(word.format(FORGED) for word in arguments), color=True)
    assert result.output
    assert "\x1b" not in result.output
    assert not [line for line in result.output.splitlines() if line.startswith("PASSED: forged")]


def test_no_input_or_binary_file_is_replaced():
    Path("base.toml").write_text('project = "mine.toml"')
    Path("p.toml").write_text('extends = "base.toml"')
    Path("mine.toml").write_text("# a project file")
    Path("link").symlink_to("p.toml")
    os.link("p.toml", "twin")
    for name in ("p.toml", "base.toml", "mine.toml", "link", "twin", str(library("a.so"))):
        before = Path(name).read_bytes()
        with pytest.raises(BuildcfgError, match="was not replaced"):
            write_result(name, "new", load_profile("p.toml").files)
        assert Path(name).read_bytes() == before
