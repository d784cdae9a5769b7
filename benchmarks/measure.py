"""The time and memory of one shell line or API call."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from support.parts import program

# The first call pays for the imports; the second is what a long-running program sees.
_API = """
import time
from buildcfg import *
for _ in range(2):
    start = time.perf_counter()
    {}
print(time.perf_counter() - start)
"""


class Failed(Exception):
    """A line under test did not do its work, so its time would mean nothing."""


def seconds(shell_line):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(
            shell_line, shell=True, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        elapsed = time.perf_counter() - start
    _check(shell_line, done.returncode, done.stderr)
    return elapsed


def api_seconds(expression):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _API.format(expression)]
        done = subprocess.run(command, cwd=folder, capture_output=True)
    _check(expression, done.returncode, done.stderr)
    return float(done.stdout.split()[-1])


@cache
def memory(shell_line):
    """Peak MiB: the resident size of the largest process, and the sum over all at one moment.

    The sum is of proportional sizes, in which a page that several processes share counts once.
    It is sampled, which takes time, so this run is not timed.
    """
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        timed = [program("time"), "-f", "%M", "-o", f"{folder}/.peak", "sh", "-c", shell_line]
        process = subprocess.Popen(timed, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        total = 0
        while process.poll() is None:
            total = max(total, _family_kib(process.pid))
            time.sleep(0.005)
        errors.seek(0)
        _check(shell_line, process.returncode, errors.read())
        largest = int(Path(folder, ".peak").read_text().split()[-1])
    return largest / 1024, max(largest, total) / 1024


def _family_kib(pid):
    total = 0
    with suppress(OSError):
        sizes = re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        total += sum(map(int, sizes))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(_family_kib, children.read_text().split()))
    return total


def _check(what, status, errors):
    # Exit status 1 is a verdict of buildcfg's, but also how Python ends after a traceback.
    is_verdict = status == 1 and "buildcfg " in what and b"Traceback" not in errors
    if status and not is_verdict:
        raise Failed(f"exit status {status} from {what}\n{errors.decode(errors='replace')[-500:]}")
