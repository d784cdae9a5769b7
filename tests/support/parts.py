"""Real vendor packages for the tests: pinned, downloaded once and cached.

A part that cannot be had skips its test, except in CI, where that is a failure.
Mark a test that downloads with `pytest.mark.parts`.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

CACHE = Path(os.environ.get("BUILDCFG_TEST_CACHE", Path.home() / ".cache/buildcfg-tests"))


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI may not skip: {reason}", pytrace=False)
    pytest.skip(reason)


def program(name):
    """The path of a program. support/tools.py lists those that are fetched if missing."""
    return shutil.which(name) or unavailable(f"{name} is not installed")


def runtime_library(name):
    """The path of a library that the compiler and the loader find by name, as libomp.so.5."""
    ask = [program("gcc"), f"-print-file-name={name}"]
    found = Path(subprocess.run(ask, capture_output=True, text=True).stdout.strip())
    return found if found.is_absolute() else unavailable(f"{name} is not installed")


def aarch64_root():
    """The folder with the cross compiler's libc under lib/, as `qemu-aarch64 -L` takes it."""
    ask = [program("aarch64-linux-gnu-gcc"), "-print-file-name=libc.so.6"]
    return Path(subprocess.check_output(ask, text=True).strip()).resolve().parents[1]


def fetched_runtimes(env=None):
    """These variables, with the folder of any fetched runtimes at the end of LD_LIBRARY_PATH."""
    env = {name: str(value) for name, value in (env or {}).items()}
    if folder := os.environ.get("BUILDCFG_TEST_RUNTIMES"):
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, [env.get("LD_LIBRARY_PATH"), folder]))
    return env


def require_tools(*command):
    """The program of a command, and a linker that its arguments name."""
    if "/" not in str(command[0]):
        program(command[0])
    for linker in re.findall(r"-fuse-ld=(\w+)", " ".join(map(str, command))):
        program(f"ld.{linker}")


def cached(key, fill):
    """A cache folder that `fill(folder)` writes once, even with several test processes."""
    label = "".join(c if c.isalnum() or c in ".-" else "_" for c in key)[:48]
    folder = CACHE / f"{label}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
    complete = folder.with_name(folder.name + ".complete")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(folder.name + ".lock")):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            complete.touch()
    return folder


def fetch(what, *command, **environment):
    require_tools(*command)
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode:
        unavailable(f"could not get {what}: {(done.stderr or done.stdout).strip()[-400:]}")


def _conda(folder, specs, *options):
    script = (sys.executable, Path(__file__).with_name("conda.py"), "--cache", CACHE / "rattler")
    fetch(" ".join(specs), *script, *options, folder, *specs)


def conda_prefix(*specs, deps=True):
    """A prefix with these conda-forge packages."""
    options = () if deps else ("--no-deps",)
    return cached(" ".join(specs + options), lambda folder: _conda(folder, specs, *options))


def conda_file(filename):
    """One conda-forge package, as published."""

    def fill(folder):
        folder.mkdir()
        _conda(folder, [filename], "--download")

    return cached(filename, fill) / filename


def _pip(what, *arguments):
    fetch(what, sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps")


def pypi_prefix(*requirements):
    """These PyPI packages, without dependencies, under one prefix: bin/, lib/, include/."""
    what = " ".join(requirements)
    options = ("--ignore-installed", "--no-compile", "--no-warn-script-location")
    return cached(
        f"{what} python{sys.version_info.minor}",
        lambda folder: _pip(what, "install", *options, "--prefix", folder, *requirements),
    )


def site_packages(prefix):
    return next(prefix.glob("lib/python*/site-packages"))


def wheel_file(filename):
    """One PyPI wheel, as published, whichever Python and CPU it is for."""
    name, version, *_, python, abi, platforms = filename.removesuffix(".whl").split("-")
    python_version = python.removeprefix("cp") if python.startswith("cp") else "311"
    tags = ["--python-version", python_version, "--abi", abi]
    tags += [f"--platform={platform}" for platform in platforms.split(".")]

    def fill(folder):
        pinned = f"{name}=={version}"
        _pip(filename, "download", "--only-binary=:all:", *tags, "--dest", folder, pinned)

    return cached(filename, fill) / filename
