"""Debian's packages, unpacked into the cache and not installed, so that no root is needed."""

import subprocess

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
    _extract(folder)


def _extract(folder):
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        package.unlink()


def debian_prefix(*packages):
    """The `usr` folder of these packages, without their dependencies."""
    return cached(" ".join(packages), lambda folder: unpack(folder, packages)) / "usr"


def _apt_with(kind, suite, state):
    """An apt-get command that knows only one part of this machine's Debian mirror."""
    ask = [*_apt(CACHE / "apt"), "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(ask, capture_output=True, text=True).stdout.split()
    if not mirrors:
        unavailable("apt knows no Debian mirror")
    state.mkdir(exist_ok=True)
    sources = state / "sources.list"
    with FileLock(state / "update.lock"):
        sources.write_text(f"{kind} {mirrors[0]} {suite}\n")
    return _apt(state, f"Dir::Etc::SourceList={sources}", "Dir::Etc::SourceParts=/dev/null")


def download_source(name, folder):
    """Saves the tar files of a Debian 13 source package."""
    apt = _apt_with("deb-src", "trixie main", CACHE / "apt-sources")
    fetch(f"the source of {name}", "env", f"--chdir={folder}", *apt, "source", "--tar-only", name)


def nvidia_driver():
    """The folder with the real libcuda and NVML of Debian 12, which are of driver 535."""

    def fill(folder):
        folder.mkdir()
        apt = _apt_with("deb", "bookworm non-free", CACHE / "apt-non-free")
        fetch(
            "the driver", "env", f"--chdir={folder}", *apt, "download", "libcuda1", "libnvidia-ml1"
        )
        _extract(folder)

    return next(cached("nvidia driver", fill).glob("usr/lib/*/nvidia/current"))
