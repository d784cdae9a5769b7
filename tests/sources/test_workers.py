"""Workers change how soon the answer comes, and nothing else."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import pytest

from buildcfg.elf.parallel import ReadOptions
from buildcfg.sources.inputs import read_inputs
from support.elves import archive, c_source, compile_to, conda_package, library

WHEEL = "p-1-py3-none-linux_x86_64.whl"

# Sets the scene, then reads with workers.
CHILD = """
import os, resource, signal, sys, tempfile, time
from buildcfg.elf.parallel import ReadOptions
from buildcfg.sources.inputs import read_inputs
from buildcfg.elf import parallel
parallel._MOST_FOR_THREADS = 0
{}
found = read_inputs(sys.argv[1:], ReadOptions(jobs=3))
print(sum(len(package.files) for package in found.packages), found.unreadable)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A wheel that is worth three workers."""
    folder = tmp_path_factory.mktemp("workers")
    folder.chmod(0o755)
    big = library(folder / "a.so").read_bytes() + bytes(20 << 20)
    with zipfile.ZipFile(folder / WHEEL, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for name in "abc":
            out.writestr(f"p/{name}.so", big)
    return folder


def child(folder, scene, *more):
    command = [sys.executable, "-c", CHILD.format(scene), WHEEL, *more]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, text=True, **pipes)


def busy_child(folder, copies):
    """A child with enough to do, and its workers."""
    names = ["./" * count + WHEEL for count in range(1, copies)]
    process = child(folder, "signal.signal(signal.SIGINT, signal.default_int_handler)", *names)
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while len(workers := listing.read_text().split()) < 3:
        assert process.poll() is None
        time.sleep(0.002)
    return process, workers


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_any_number_of_jobs_gives_the_same(folder, tmp_path):
    padding = "char padding[12 << 20] = {1};"
    objects = [
        compile_to(tmp_path / f"{n}.o", c_source([f"f{n}"], [f"f{n + 1}", f"g{n}"]) + padding, "-c")
        for n in range(4)
    ]
    large = str(archive(tmp_path / "libbig.a", *objects))
    (tmp_path / "libcut.so").write_bytes((folder / "a.so").read_bytes()[:999])
    conda_package(tmp_path / "q-1-0.conda", {"lib/a.so": folder / "a.so"})
    script = """
import sys
from buildcfg.elf.parallel import ReadOptions
from buildcfg.sources.inputs import read_inputs
for jobs in (1, 2, 5):
    told = []
    found = read_inputs(sys.argv[1:], ReadOptions(jobs, told.append))
    print(round(sum(told), 6), found.files, found.packages, found.unreadable, found.skipped)
"""
    for paths in ([large], [folder / WHEEL], [folder, tmp_path]):
        lines = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
        first, *others = re.sub(r"keys=b.*?, version_indexes", "", lines).splitlines()
        assert others == [first, first]
        assert first.startswith("1.0 ")
    assert read_inputs([large]).files[0].binary.imports_matching(r"[fg]\d") == [
        *("f4", "g0", "g1", "g2", "g3")
    ]


def test_with_sigchld_ignored(folder):
    process = child(folder, "signal.signal(signal.SIGCHLD, signal.SIG_IGN)")
    assert process.communicate(timeout=60) == ("3 []\n", "")


@pytest.mark.parametrize(
    ("limit", "most_for_threads"), [*((limit, 0) for limit in range(1, 10)), (1, 1e9), (3, 1e9)]
)
def test_at_the_process_limit(folder, limit, most_for_threads):
    """Each limit stops another step: a fork, one of the pool's threads, or a worker's."""
    # The limit does not bind root, and counts all that a user runs.
    scene = f"""
parallel._MOST_FOR_THREADS = {most_for_threads}
if os.geteuid() == 0:
    # The other user may not be able to import anything, or to write to root's TMPDIR.
    for jobs in (1, 3):
        read_inputs(sys.argv[1:], ReadOptions(jobs))
    while len(os.listdir("/proc/self/task")) > 1:
        time.sleep(0.001)
    tempfile.tempdir = "/tmp"
    os.setuid(2_000_000 + os.getpid())
resource.setrlimit(resource.RLIMIT_NPROC, ({limit}, {limit}))
"""
    assert child(folder, scene).communicate(timeout=60) == ("3 []\n", "")


def test_beside_a_thread_of_the_caller(folder, monkeypatch):
    monkeypatch.setattr("buildcfg.elf.parallel._MOST_FOR_THREADS", 0)
    monkeypatch.delattr(os, "fork")
    stop = threading.Event()
    threading.Thread(target=stop.wait).start()
    try:
        found = read_inputs([str(folder / WHEEL)], ReadOptions(jobs=3))
    finally:
        stop.set()
    assert len(found.packages[0].files) == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_parent(folder, number):
    process, workers = busy_child(folder, 200)
    process.send_signal(number)
    # The pipes close only when the workers, which share them, are gone too.
    assert process.communicate(timeout=20)[0] == ""
    deadline = time.monotonic() + 10
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline


def test_the_work_of_a_killed_worker_is_done_again(folder):
    process, workers = busy_child(folder, 5)
    os.kill(int(workers[0]), signal.SIGKILL)
    assert process.communicate(timeout=60) == ("15 []\n", "")
