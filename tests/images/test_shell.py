"""Reading a script gives the variables that running it gives, or says that it cannot."""

import os
from pathlib import Path

import pytest

from buildcfg.sources.image.shell import Shell
from buildcfg.sources.image.shell_words import UNKNOWN
from support.elves import sh


def read(folder, script):
    (folder / "other.sh").write_text("A=other; export A\nreturn 0\nA=too-late\n")
    (folder / "script.sh").write_text(script)
    shell = Shell(
        lambda path: Path(path).read_text() if Path(path).exists() else None, os.path.exists
    )
    shell.source("./script.sh")
    return shell


@pytest.mark.parametrize(
    "script",
    [
        'export A="${A:-"/usr/local/nvidia/lib:/opt/with space"}"',
        "P=/opt/x\nexport A=$P/lib:${P}/lib64${A:+:$A} B='$P #' # comment",
        'A=1; A="$A \\"2\\" \\$3 \\n"; export A; B=not-exported',
        'export A=1; if [ -z "${A:-}" ]; then A=no; elif test "$A" = 1; then A=one\nelse A=x; fi',
        "export A=1\nif [ -d /absent ]; then\n if [ -d / ]; then A=2; else A=3; fi\nfi\nB=$A",
        "[ -d / ] && export A=yes\n[ -d /absent ] &&\n export B=yes\n[ -f /absent ] || export C=no",
        "export A=1 \\\n  B=2\nunset B\nA=2 true\n(A=3)\n{ export C=$A; } >/dev/null 2>&1",
        "f() {\n export A=1\n}\nfunction g { export B=1; }\nexport C=1",
        ". ./other.sh\nexport B=$A",
        "cat >/dev/null <<'END'\nexport A=1\nEND\nexport B=${A-unset} C=${A+set}",
        "case x in\n y) echo y ;;\n *) true ;;\nesac\nfor x in 1 2; do true; done\nexport A=after",
    ],
)
def test_reading_agrees_with_bash(here, script):
    shell = read(here, script)
    printed = sh("env", "-i", "bash", "--norc", "-c", ". ./script.sh; env").splitlines()
    real = dict(line.split("=", 1) for line in printed if line[1] == "=" and line[0].isalpha())
    assert (shell.exported(), shell.not_followed) == (real, [])


@pytest.mark.parametrize(
    "script",
    [
        "export A=/known:$(touch ran)/lib",
        "export A=/known:`touch ran`",
        "export A=/known; if touch ran; then A=/other; fi",
        "export A=/known; for x in a b; do A=$A:$x; done",
        "B=/a/b; export A=/known:${B%/*}",
    ],
)
def test_what_only_running_would_show_is_unknown(here, script):
    known, rest = read(here, script).exported()["A"].split(":", 1)
    assert (known, rest[0]) == ("/known", UNKNOWN)
    assert not (here / "ran").exists()


def test_commands_that_may_set_anything_are_listed(here):
    script = 'conda() { :; }\nconda activate x\neval "$(spack load --sh y)"\n. /absent\nls'
    listed = ["conda activate x", 'eval "$(spack load --sh y)"', ". /absent"]
    assert read(here, script).not_followed == listed


def test_a_script_that_reads_itself_ends(here):
    assert read(here, ". ./script.sh; . ./script.sh").not_followed
