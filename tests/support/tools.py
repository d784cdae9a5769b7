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
from support.parts import cached, conda_prefix, program, runtime_library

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
    "pkg-config": "pkg-config",
    "qemu-aarch64": "qemu-user",
    "skopeo": "skopeo",
    "umoci": "umoci",
    "unsquashfs": "squashfs-tools",
    "xz": "xz-utils",
}
# Each program, whose package has its name.
FROM_CONDA = ("autoconf", "ccache", "git", "make", "patchelf")

# What the machine's own compiler and loader must find too, and the file that each name is.
_RUNTIMES = {
    "libgfortran.so.5": "libgfortran.so.5",
    "libomp.so": "libomp.so.5",
    "libomp.so.5": "libomp.so.5",
    "libquadmath.so.0": "libquadmath.so.0",
}

_SCRIPT = """#!/bin/sh
export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{libraries}
exec {command} "$@"
"""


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
    os.environ[variable] = ":".join(filter(None, [str(folder), os.environ.get(variable)]))


def _from_conda():
    for name in filter(_is_missing, FROM_CONDA):
        _add_to("PATH", _link_to(conda_prefix(name) / "bin" / name))


def _link_to(path):
    """A folder with this program alone: its prefix may hold another perl or python."""

    def fill(folder):
        folder.mkdir()
        (folder / path.name).symlink_to(path)

    return cached(f"link to {path.name} {path}", fill)


def _from_debian():
    missing = filter(_is_missing, FROM_DEBIAN)
    packages = sorted({package for name in missing for package in FROM_DEBIAN[name].split()})
    if not packages:
        return

    def fill(root):
        debian.unpack(root, packages, with_dependencies=True)
        _make_usable(root)

    root = cached(f"tools {packages} {Path(__file__).read_text()}", fill)
    _add_to("PATH", root / "programs")
    for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH", "BUILDCFG_TEST_RUNTIMES"):
        _add_to(variable, root / "runtimes")


def _make_usable(root):
    """Fills `programs` with a script to start each program, and `runtimes` with links."""
    # A compiler looks for its parts beside itself, and some of them are the machine's own.
    for shared in ("usr/lib/gcc", f"usr/lib/{_MULTIARCH}"):
        _link_what_is_missing(Path("/", shared), root / shared)
    libraries = root / "usr/lib" / _MULTIARCH
    if (root / "lib" / _MULTIARCH).exists():
        _link_what_is_missing(root / "lib" / _MULTIARCH, libraries)
    for folder in ("programs", "runtimes"):
        (root / folder).mkdir()
    for name, file in _RUNTIMES.items():
        if _is_missing(file) and (libraries / file).exists():
            (root / "runtimes" / name).symlink_to(libraries / file)
    commands = {
        path.name: [path]
        for path in [*root.glob("bin/*"), *root.glob("usr/bin/*")]
        if path.exists() and not shutil.which(path.name)
    }
    options = {"aarch64-linux-gnu-gcc": f"--sysroot={root}", "clang": f"-B{root}/runtimes"}
    for name in commands.keys() & options:
        commands[name].append(options[name])
    if "g++" in commands:
        # nvcc compiles C++ through gcc, which must therefore stand beside g++'s parts.
        commands["gcc"] = commands["cc"] = [shutil.copy(program("gcc"), root / "usr/bin/gcc")]
    else:
        # CMake looks for the C compiler beside the others, and would take clang.
        (root / "programs/cc").symlink_to(program("cc"))
    for name, command in commands.items():
        line = shlex.join(map(str, command))
        script = root / "programs" / name
        script.write_text(_SCRIPT.format(libraries=shlex.quote(str(libraries)), command=line))
        script.chmod(0o755)


def _link_what_is_missing(source, copy):
    copy.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        twin = copy / entry.name
        if not os.path.lexists(twin):
            twin.symlink_to(entry)
        elif entry.is_dir() and not twin.is_symlink():
            _link_what_is_missing(entry, twin)
