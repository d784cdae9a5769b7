"""`buildcfg run` as a process, and the folder that it keeps."""

import os
import pty
import signal
import subprocess
import sys

import pytest

import buildcfg
from support.cmake_builds import BUILDCFG, dynamic, failure, run
from support.parts import program


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    """The start of a command line, with a folder that is prepared once."""
    folder = tmp_path_factory.mktemp("guard")
    return [BUILDCFG, "run", "--driverless", f"--dir={folder}", "--"]


def test_streams_arguments_and_status_pass_through(wrapper):
    script = 'cat; printf "[%s]" "$@"; echo said >&2; exit 7'
    command = [*wrapper, "sh", "-c", script, "sh", "two words", "--help", "$HOME", ""]
    done = subprocess.run(command, input=b"\xff in ", capture_output=True)
    assert done.stdout == b"\xff in [two words][--help][$HOME][]"
    assert (done.returncode, done.stderr) == (7, b"said\n")


def test_descriptors_and_odd_variables_pass_through(wrapper):
    reader, writer = os.pipe()
    code = f"import os; os.write({writer}, os.environb[b'BASH_FUNC_module%%'])"
    env = os.environ | {"BASH_FUNC_module%%": "kept"}
    subprocess.run([*wrapper, sys.executable, "-c", code], pass_fds=[writer], env=env, check=True)
    assert os.read(reader, 10) == b"kept"


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_reaches_the_command(wrapper, name):
    script = f"trap 'exit 42' {name}; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen(
        [*wrapper, "sh", "-c", script],
        stdout=subprocess.PIPE,
        # A shell's background job and nohup both start with some of these ignored.
        preexec_fn=lambda: signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.wait(20) == 42


def test_control_c_on_a_terminal_arrives_once(wrapper):
    code = (
        "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [2]); print('ready', flush=True); "
        "s.sigwait([2]); exit(43 if s.sigtimedwait([2], 0.5) else 42)"
    )
    outer, inner = pty.openpty()
    command = [program("setsid"), "--ctty", "--wait", *wrapper, sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=inner, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        os.write(outer, b"\x03")
        assert process.wait(20) == 42


@pytest.mark.parametrize(
    ("command", "status"),
    [(["sh", "-c", "kill -KILL $$"], 137), (["no-such-program"], 127), ([__file__], 126)],
)
def test_other_endings_have_a_shells_status(wrapper, command, status):
    done = subprocess.run([*wrapper, *command], capture_output=True, text=True)
    assert done.returncode == status
    assert (f"cannot run {command[0]}" in done.stderr) == (status != 137)


def test_a_folder_made_for_another_profile_is_refused(project):
    run(BUILDCFG, "run", "--nvml=lazy", "--", "true")
    done = run(BUILDCFG, "run", "--nvml=link", "--", "touch", "ran", check=False)
    assert done.returncode == 2
    assert "cuda.nvml was lazy and is now link" in failure(done)
    assert not (project / "ran").exists()


def test_a_folder_of_the_users_is_left_alone(project):
    before = sorted(project.iterdir())
    done = run(BUILDCFG, "run", "--dir=.", "--driverless", "--", "true", check=False)
    assert "holds files that buildcfg run did not make" in failure(done)
    assert sorted(project.iterdir()) == before


def test_a_failed_preparation_names_the_cause_and_binds_no_profile(project):
    done = run(BUILDCFG, "run", "--blas=mkl", f"--blas-root={project}", "--", "true", check=False)
    assert done.returncode == 2
    assert "libmkl" in done.stdout
    assert "CMake Error" not in done.stdout
    run(BUILDCFG, "run", "--blas=none", "--", "true")


def test_a_project_may_move_to_a_path_with_spaces(project, monkeypatch):
    run(BUILDCFG, "run", "--driverless", "--", "true")
    monkeypatch.chdir(project.rename(project.with_name("it's moved")))
    run(BUILDCFG, "run", "--", program("make"))
    assert "libcuda.so.1" not in dynamic("libstart.so", "NEEDED")


def test_a_run_inside_a_run(project):
    once = (BUILDCFG, "run", "--driverless", "--")
    run(program("timeout"), "60", *once, *once, program("make"))
    assert "libcuda.so.1" not in dynamic("libstart.so", "NEEDED")


def test_from_python(project):
    profile = buildcfg.load_profile(None, {"cuda.driverless": True})
    result = buildcfg.run([program("make"), "MORE=-Wl,-z,execstack"], profile)
    assert (result.command_status, result.exit_status()) == (0, 1)
    assert {finding.rule for finding in result.verdict.errors} == {"exec-stack"}
