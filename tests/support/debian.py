"""Debian's packages, unpacked into the cache and not installed, so that no root is needed."""

import subprocess
from pathlib import Path

from filelock import FileLock

from support.parts import CACHE, cached, fetch, program, unavailable


def _apt(state, *settings):
    """An apt-get command with fresh lists of its own in the folder `state`."""
    settings += (f"Dir::State::Lists={state}/lists", f"Dir::Cache={state}", "Debug::NoLocking=1")
    command = [program("apt-get"), *(f"--option={setting}" for setting in settings)]
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    with FileLock(state / "update.lock"):
        # One stale source fails the update. If it was one that matters, the download says so.
        subprocess.run([*command, "update"], capture_output=True)
    return command


def unpack(folder, packages, with_dependencies=False):
    """With `with_dependencies`, also the packages that these need and the machine lacks."""
    apt = _apt(CACHE / "apt")
    (folder / "partial").mkdir(parents=True)
    if with_dependencies:
        apt += [f"--option=Dir::Cache::Archives={folder}", "install", "--yes", "--reinstall"]
        apt += ["--download-only", "--no-install-recommends"]
    else:
        apt += ["download"]
    fetch(" ".join(packages), "env", f"--chdir={folder}", *apt, *packages)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        package.unlink()


def debian_prefix(*packages):
    """The `usr` folder of these packages, without their dependencies."""
    return cached(" ".join(packages), lambda folder: unpack(folder, packages)) / "usr"


def download_source(name, folder):
    """Saves the tar files of a Debian 13 source package, from this machine's Debian mirror."""
    ask = [*_apt(CACHE / "apt"), "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(ask, capture_output=True, text=True).stdout.split()
    if not mirrors:
        unavailable("apt knows no Debian mirror")
    sources = Path(folder, "sources.list")
    sources.write_text(f"deb-src {mirrors[0]} trixie main\n")
    only_those = (f"Dir::Etc::SourceList={sources}", "Dir::Etc::SourceParts=/dev/null")
    apt = _apt(CACHE / "apt-sources", *only_those)
    fetch(f"the source of {name}", "env", f"--chdir={folder}", *apt, "source", "--tar-only", name)
