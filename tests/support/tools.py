"""Gets the programs and runtimes that the tests use and the machine lacks, without root.

Compilers and their runtimes must suit the machine's own libc, so they are its distribution's
packages, unpacked. Programs whose Debian build works only under /usr come from conda-forge.
"""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from support import debian
from support.parts import cached, conda_prefix, runtime_library

_MULTIARCH = f"{os.uname().machine}-linux-gnu"
_CROSS = "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"

# Each program or library, and the packages that hold it.
FROM_DEBIAN = {
    "aarch64-linux-gnu-gcc": _CROSS,
    "bzip2": "bzip2",
    "clang": "clang libomp-dev",
    "g++": "g++",
    "gfortran": "gfortran",
    "ld.lld": "lld",
    "libgfortran.so.5": "libgfortran5",
    "libomp.so.5": "libomp-dev",
    "llvm-ar": "llvm",
    "qemu-aarch64": "qemu-user",
    "skopeo": "skopeo",
    "umoci": "umoci",
    "unsquashfs": "squashfs-tools",
    "xz": "xz-utils",
}
# Each program, whose package has its name.
FROM_CONDA = ("autoconf", "ccache", "git", "make", "patchelf", "pkg-config")

# What the machine's own compiler and loader must find too.
_RUNTIMES = ("libgfortran.so.5", "libquadmath.so.0", "libomp.so.5", "libstdc++.a", "libstdc++.so")


def provide_missing_tools():
    """Adds them to this process's search paths. Returns why any could not be had."""
    problems = []
    for provide in (_from_debian, _from_conda):
        try:
            provide()
        except (pytest.skip.Exception, pytest.fail.Exception) as reason:
            problems.append(str(reason))
    return problems


def _is_missing(name):
    if not name.startswith("lib"):
        return not shutil.which(name)
    try:
        return not runtime_library(name)
    except (pytest.skip.Exception, pytest.fail.Exception):
        return True


def _add_to(variable, folder):
    os.environ[variable] = ":".join(filter(None, [os.environ.get(variable), str(folder)]))


def _from_conda():
    for name in filter(_is_missing, FROM_CONDA):
        _add_to("PATH", _link_to(conda_prefix(name) / "bin" / name))


def _link_to(program):
    """A folder with this program alone: its prefix may hold another perl or python."""

    def fill(folder):
        folder.mkdir()
        (folder / program.name).symlink_to(program)

    return cached(f"link to {program.name} {program}", fill)


def _from_debian():
    missing = filter(_is_missing, FROM_DEBIAN)
    packages = sorted({package for name in missing for package in FROM_DEBIAN[name].split()})
    if not packages:
        return

    def fill(root):
        debian.unpack(root, packages, with_dependencies=True)
        _make_usable(root)

    root = cached(f"tools {' '.join(packages)}", fill)
    _add_to("PATH", root / "programs")
    for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH", "BUILDCFG_TEST_RUNTIMES"):
        _add_to(variable, root / "runtimes")


def _make_usable(root):
    """Fills `programs` with a script to start each program, and `runtimes` with links."""
    # A compiler looks for its parts beside itself, and some of them are the machine's own.
    for shared in ("usr/lib/gcc", f"usr/lib/{_MULTIARCH}"):
        _link_what_is_missing(Path("/", shared), root / shared)
    libraries = root / "usr/lib" / _MULTIARCH
    for folder in ("programs", "runtimes"):
        (root / folder).mkdir()
    for name in filter(_is_missing, _RUNTIMES):
        if found := [*libraries.glob(name), *root.glob(f"usr/lib/gcc/{_MULTIARCH}/*/{name}")]:
            (root / "runtimes" / name).symlink_to(found[0])
    options = {"aarch64-linux-gnu-gcc": f"--sysroot={root}", "clang": f"-B{root}/runtimes"}
    for program in (root / "usr/bin").iterdir():
        if program.exists() and not shutil.which(program.name):
            command = filter(None, [str(program), options.get(program.name)])
            script = root / "programs" / program.name
            script.write_text(_SCRIPT.format(shlex.quote(str(libraries)), shlex.join(command)))
            script.chmod(0o755)


_SCRIPT = """#!/bin/sh
export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{}
exec {} "$@"
"""


def _link_what_is_missing(source, copy):
    copy.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        twin = copy / entry.name
        if not os.path.lexists(twin):
            twin.symlink_to(entry)
        elif entry.is_dir() and not twin.is_symlink():
            _link_what_is_missing(entry, twin)
