"""Wheels are read as pip installs them."""

import stat
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution
from pathlib import Path

import pytest

from buildcfg.elf.records import SITE_PACKAGES
from buildcfg.sources.inputs import read_inputs
from support.elves import executable, library, runpath, sh, wheel
from support.verdicts import verify

pytestmark = pytest.mark.usefixtures("here")

MINOR = sys.version_info.minor
PLATFORM = "linux_x86_64"
NAME = f"p-1.0-cp3{MINOR}-cp3{MINOR}-{PLATFORM}"
DESCRIPTION = {
    "p-1.0.dist-info/WHEEL": (
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp3{MINOR}-cp3{MINOR}-{PLATFORM}\n"
    ).encode(),
    "p-1.0.dist-info/METADATA": (
        b"Metadata-Version: 2.1\r\nName: p\r\nVersion: 1.0\r\nRequires-Dist: mkl (>=2024)\r\n"
        b'requires-dist: nvidia-nccl-cu12; extra == "gpu"\r\n\r\nRequires-Dist: in the readme'
    ),
    "p-1.0.dist-info/RECORD": b"",
}


def read(path):
    (package,) = read_inputs([path]).packages
    return package


def install(path):
    options = ("--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check")
    sh(sys.executable, "-m", "pip", "install", *options, "--prefix", "prefix", path)
    return Path(f"prefix/lib/python3.{MINOR}/site-packages")


def test_links_scripts_and_requirements_agree_with_pip():
    core = library("libcore.so.1")
    site = f"$ORIGIN/../lib/python3.{MINOR}/site-packages/p"
    tool = executable("tool", "./libcore.so.1", runpath(site))
    with zipfile.ZipFile(wheel(f"{NAME}.whl", {"p/libcore.so.1": core} | DESCRIPTION), "a") as out:
        out.write(tool, "p-1.0.data/scripts/tool")
        link = zipfile.ZipInfo("p/libcore.so")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        out.writestr(link, "libcore.so.1")
    installed, package = install(f"{NAME}.whl"), read(f"{NAME}.whl")

    assert (installed / "p/libcore.so").read_bytes() == b"libcore.so.1"
    assert package.flattened_links == {
        f"{SITE_PACKAGES}p/libcore.so": ("p/libcore.so", "libcore.so.1")
    }
    assert subprocess.run(["prefix/bin/tool"]).returncode == 0
    report = verify(f"{NAME}.whl")
    assert "unresolved-library" not in report.errors | report.warnings
    requires = Distribution.at(installed / "p-1.0.dist-info").requires
    assert package.depends == tuple(requires)


def test_a_script_cannot_count_on_a_folder_that_never_exists():
    core = library("libcore.so.1")
    tool = executable("tool", "./libcore.so.1", runpath("$ORIGIN/../lib/python3/site-packages/p"))
    report = verify(wheel(f"{NAME}.whl", {"p/libcore.so.1": core, "p-1.0.data/scripts/t": tool}))
    assert "unresolved-library" in report.errors | report.warnings


@pytest.mark.parametrize(
    "stem",
    [
        NAME,
        f"{NAME} (1)",
        f"{NAME}(2)",
        f"{NAME} copy",
        f"{NAME}-x86_64_v3",
        f"p-1.0-7-py3-none-{PLATFORM}-cu12.9",
        "download (1)",
    ],
)
def test_names_as_people_save_them(stem):
    path = wheel(f"{stem}.whl", {"p/a.so": library("a.so")} | DESCRIPTION)
    package = read(path)
    assert (package.name, package.version, package.platforms) == ("p", "1.0", (PLATFORM,))
    assert not verify(path).findings
