"""The commands of docs/walkthrough.md, run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from buildcfg.facts.symbols import NVML
from support import vendor
from support.elves import library, real_exports
from support.parts import program

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/walkthrough.md").read_text()


@pytest.mark.parts
def test_the_walkthrough(here):
    program("make")
    shutil.copytree(ROOT / "examples/old-driver", here, dirs_exist_ok=True)
    assert Path("profile.toml").read_text() in PAGE
    path = f"{vendor.cmake().parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"

    def run(command, **variables):
        variables |= {"PATH": path, "CUDAToolkit_ROOT": str(vendor.cuda12())}
        options = {"capture_output": True, "text": True, "env": os.environ | variables}
        return subprocess.run(command, shell=True, check=False, **options)

    sessions = "".join(re.findall(r"(?s)```console\n(.*?)```", PAGE))
    for step in re.split(r"(?m)^\$ ", sessions)[1:]:
        command, *shown = step.splitlines()
        done = run(command)
        assert done.returncode == bool(re.search("FAILED|  no  ", step)), done.stdout + done.stderr
        assert set(shown) <= set(done.stdout.splitlines()), done.stdout

    library(f"driver535/{NVML}", defines=real_exports()["535.261.03", NVML])
    before, after = (
        run(f"{b}/bin/gpuinfo", LD_LIBRARY_PATH="driver535") for b in ("before", "after")
    )
    assert "undefined symbol: nvmlDeviceGetNumaNodeId" in before.stderr
    assert after.stdout == "GPU 0 is on an unknown NUMA node.\n"
