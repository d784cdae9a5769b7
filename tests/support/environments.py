"""Real Python environments, as pip and conda make them. Each is built once and cached."""

import sys

from support.elves import sh
from support.parts import CACHE, cached, conda_prefix, fetch


def venv(*requirements):
    def fill(folder):
        what = " ".join(requirements)
        fetch(what, sys.executable, "-m", "venv", folder)
        fetch(what, folder / "bin/pip", "install", "--quiet", "--no-compile", *requirements)

    return cached(f"venv {' '.join(requirements)}", fill)


def copy_of(environment, folder):
    """A copy to break. It shares the files, which installers replace and never write into."""
    sh("cp", "--archive", "--link", environment, folder)
    return folder


def pip(environment, *arguments):
    fetch(" ".join(arguments), environment / "bin/python", "-m", "pip", *arguments, "--quiet")


def conda(environment, *arguments):
    """The real conda, as a user of conda-forge runs it in an active environment."""
    program = conda_prefix("conda") / "bin/conda"
    options = ("--yes", "--quiet", "--prefix", environment, "--override-channels")
    settings = {"CONDA_PKGS_DIRS": str(CACHE / "conda-packages"), "CONDA_REGISTER_ENVS": "false"}
    fetch(" ".join(arguments), program, *arguments, *options, "--channel=conda-forge", **settings)
