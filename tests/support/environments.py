"""Real Python environments, as pip and conda make them. Each is built once and cached."""

import sys

from support.elves import sh
from support.parts import cached, fetch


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
