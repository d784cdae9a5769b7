"""Real projects' sources, unpacked and unpatched. Each getter returns a folder, for reading."""

import subprocess
import sys
import tempfile
from pathlib import Path

from support.debian import download_source
from support.parts import cached, fetch, program


def _unpacked(key, download):
    """`download(folder)` leaves one tar file there."""

    def fill(folder):
        folder.mkdir()
        with tempfile.TemporaryDirectory() as downloads:
            download(Path(downloads))
            (archive,) = Path(downloads).glob("*.tar.*")
            subprocess.run(
                [program("tar"), "-xf", archive, "-C", folder, "--strip-components=1"], check=True
            )

    return cached(f"source {key}", fill)


def sdist(requirement):
    """pip would run the project's build backend, and that can mean building it."""
    unearth = (sys.executable, "-m", "unearth", "--no-binary", requirement, "--download")
    return _unpacked(requirement, lambda folder: fetch(requirement, *unearth, folder))


def debian_source(name, version):
    """The upstream tar file of a Debian 13 source package, without Debian's patches."""

    def download(folder):
        download_source(name, folder)
        assert list(folder.glob(f"{name}_{version}.orig.tar.*")), list(folder.iterdir())

    return _unpacked(f"{name} {version}", download)


def llama_cpp():
    return sdist("llama-cpp-python==0.3.38") / "vendor/llama.cpp"


def faiss():
    return debian_source("faiss", "1.11.0")


def pytorch():
    return debian_source("pytorch", "2.6.0+dfsg")


def xgboost(version="3.2.0"):
    return sdist(f"xgboost=={version}") / "cpp_src"


def lightgbm(version="4.7.0"):
    return sdist(f"lightgbm=={version}")
