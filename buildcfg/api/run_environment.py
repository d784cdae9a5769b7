"""The variables and files through which each build system meets the guard."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from buildcfg.api.run_folder import RunFolder, write_if_changed
from buildcfg.emit.pkg_config import blas_link_line, blas_packages
from buildcfg.emit.quoting import bracket
from buildcfg.plan import Plan

_TOOLKIT_VARIABLES = (
    *("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDAPATH"),
    *("CUDA_INSTALL_PATH", "CUDA_TOOLKIT_PATH"),
)
_TOOLKIT_PROGRAMS = ("ptxas", "nvlink", "fatbinary", "nvprune")
_COMPILER_VARIABLES = ("CC", "CXX", "FC", "F77")
_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")


def build_environment(plan: Plan, folder: RunFolder, callers: Mapping[str, str]) -> dict[str, str]:
    found = folder.found()
    variables = dict(callers)
    variables |= {each.name: each.value for each in plan.settings if "env" in each.formats}
    variables |= _guard_compilers(folder, callers)
    variables |= _sourced(folder.guard / "environment.sh", variables)
    variables |= {
        "CMAKE_TOOLCHAIN_FILE": _toolchain_file(folder, callers.get("CMAKE_TOOLCHAIN_FILE")),
        "BUILDCFG_RECORD": str(folder.record),
        "BUILDCFG_ADD_RUN_PATH": "1",
        # A configure script takes any output of the compiler for a failure.
        "BUILDCFG_QUIET": "1",
        # These caches would hand back a wheel that was built under another profile, or none.
        "PIP_NO_CACHE_DIR": "1",
        "UV_NO_CACHE": "1",
    }
    if plan.has_project_file:
        # The guard was made without it, and would doubt the integer width that it sets.
        variables["BUILDCFG_HAS_PROJECT_FILE"] = "1"
    _offer_toolkit(variables, folder, found)
    _offer_blas(variables, plan, folder, found)
    return variables


def _sourced(script: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The command is not run by this shell, which would drop names such as bash's functions."""
    command = ["/bin/sh", "-c", '. "$0" && exec env -0', str(script)]
    listing = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout
    return dict(entry.split("=", 1) for entry in os.fsdecode(listing).split("\0")[:-1])


def _prepend(variables: dict[str, str], name: str, folder: str | Path) -> None:
    variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))


def _write_shim(path: Path, *command: str) -> None:
    write_if_changed(path, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', mode=0o755)


def _guard_compilers(folder: RunFolder, callers: Mapping[str, str]) -> dict[str, str]:
    """Shims for compilers under unusual names, and the variables that must point to one."""
    shims = folder.guard / "guarded-compilers"
    search = [each for each in os.get_exec_path(callers) if Path(each).name != shims.name]

    def add_shim(shim: Path, compiler: str) -> None:
        if real := shutil.which(compiler, path=os.pathsep.join(search)):
            _write_shim(
                shim, "/bin/sh", str(folder.guard / "guard.sh"), "cc", os.path.abspath(real)
            )

    # Debian's Python builds extensions with these.
    names = [f"{platform.machine()}-linux-gnu-{name}" for name in ("gcc", "g++")]
    changed = {}
    for variable in _COMPILER_VARIABLES:
        words = callers.get(variable, "").split()
        compiler = next((word for word in words if Path(word).name not in _LAUNCHERS), "")
        if "/" not in compiler:
            names.append(compiler)
        elif not Path(compiler).is_relative_to(folder.path):
            shim = folder.path / "compilers" / variable / Path(compiler).name
            add_shim(shim, compiler)
            # Build systems split these variables at spaces. The linker's shim guards the rest.
            if shim.exists() and len(str(shim).split()) == 1:
                changed[variable] = callers[variable].replace(compiler, str(shim), 1)
    for name in names:
        if name and not (shims / name).exists():
            add_shim(shims / name, name)
    return changed


def _toolchain_file(folder: RunFolder, callers: str | None) -> str:
    if not callers or Path(callers).is_relative_to(folder.path):
        return str(folder.flags)
    both = folder.path / "toolchain.cmake"
    files = (os.path.abspath(callers), str(folder.flags))
    write_if_changed(both, "".join(f"include({bracket(file)})\n" for file in files))
    return str(both)


def _offer_toolkit(variables: dict[str, str], folder: RunFolder, found: dict[str, str]) -> None:
    if found["nvcc"]:
        mirror = folder.guard / "cuda"
        variables |= dict.fromkeys(_TOOLKIT_VARIABLES, str(mirror))
        variables["NVCC"] = "nvcc"
        # Meson otherwise reads the version from a header, but does not follow the mirror's links.
        if not (mirror / "version.txt").exists():
            write_if_changed(mirror / "version.txt", f"CUDA Version {found['toolkit_version']}\n")
        for tool in _TOOLKIT_PROGRAMS:
            if (real := Path(found["nvcc"]).with_name(tool)).exists():
                _write_shim(folder.guard / "guarded-nvcc" / tool, str(real))
    # C_INCLUDE_PATH would make it a system folder, which loses to another toolkit's -I.
    if found["toolkit_include"]:
        _prepend(variables, "CPATH", found["toolkit_include"])


def _offer_blas(
    variables: dict[str, str], plan: Plan, folder: RunFolder, found: dict[str, str]
) -> None:
    if not found["blas_libraries"]:
        return
    libraries = found["blas_libraries"].split(";")
    packages = blas_packages(plan, libraries, found["blas_include"])
    for name, text in packages.items():
        write_if_changed(folder.path / "pkgconfig" / f"{name}.pc", text)
    _prepend(variables, "PKG_CONFIG_PATH", folder.path / "pkgconfig")
    # AX_BLAS and AX_LAPACK of the Autoconf Archive try these first. They cannot tell the width,
    # so a project with 64-bit integers must ask for its library by name.
    if plan.decisions.blas_integers.value != 64:
        variables["BLAS_LIBS"] = blas_link_line(libraries)
        if "lapack" in packages:
            variables["LAPACK_LIBS"] = variables["BLAS_LIBS"]
    if found["mkl_root"]:
        variables["MKLROOT"] = found["mkl_root"]
        # MKL has no header of this name, and another BLAS's may declare the other width.
        write_if_changed(folder.path / "include/cblas.h", "#include <mkl_cblas.h>\n")
        _prepend(variables, "CPATH", folder.path / "include")
