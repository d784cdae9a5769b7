"""Real Python environments, as pip and conda make them. Each is built once and cached."""

import sys

from support.parts import cached, fetch


def venv(*requirements):
    def fill(folder):
        what = " ".join(requirements)
        fetch(what, sys.executable, "-m", "venv", folder)
        fetch(what, folder / "bin/pip", "install", "--quiet", "--no-compile", *requirements)

    return cached(f"venv {' '.join(requirements)}", fill)
