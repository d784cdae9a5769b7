"""A machine's glibc: its version, and where its loader looks."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from buildcfg.elf.blob import Corrupt
from buildcfg.errors import InputError
from buildcfg.facts.tables import Version, parse_version
from buildcfg.loader import Environment
from buildcfg.target.disk import Disk
from buildcfg.target.ld_cache import read_cache

Arch = Literal["x86_64", "aarch64"]

_INTERPRETERS: dict[Arch, str] = {
    "x86_64": "/lib64/ld-linux-x86-64.so.2",
    "aarch64": "/lib/ld-linux-aarch64.so.1",
}
_CACHE = "/etc/ld.so.cache"
_MKL_LAYERS = {
    "GNU": "gnu_thread",
    "INTEL": "intel_thread",
    "TBB": "tbb_thread",
    "SEQUENTIAL": "sequential",
}


def find_arch(disk: Disk) -> Arch:
    """This machine's own, unless an image has only the other's loader."""
    own = [arch for arch in _INTERPRETERS if arch == os.uname().machine]
    present = [arch for arch in (*own, *_INTERPRETERS) if disk.exists(_INTERPRETERS[arch])]
    if not (choices := own if disk.is_live else present + own):
        raise InputError(f"only x86_64 and aarch64 machines are checked, not {os.uname().machine}")
    return choices[0]


def read_environment(
    disk: Disk, arch: Arch, variables: Mapping[str, str]
) -> tuple[Environment, str | None]:
    """The loader's search, and why the cache is not a part of it, if so."""
    cache, problem = _cache(disk, arch)
    if disk.exists(interpreter := _INTERPRETERS[arch]):
        # It is loaded before any search begins.
        cache[os.path.basename(interpreter)] = [interpreter]
    library_path = variables.get("LD_LIBRARY_PATH")
    folders = tuple(re.split("[:;]", library_path)) if library_path else ()
    listed = re.sub("#.*", "", disk.text("/etc/ld.so.preload"))
    environment = Environment(
        library_path=folders,
        modules=_modules(folders, variables.get("LOADEDMODULES", "")),
        mkl_threading=_MKL_LAYERS.get(variables.get("MKL_THREADING_LAYER", "").upper()),
        preload=tuple(re.findall(r"[^\s:]+", f"{variables.get('LD_PRELOAD', '')} {listed}")),
        cache=cache,
        default_folders=_default_folders(disk, arch),
        working_folder=os.path.realpath("/proc/self/cwd") if disk.is_live else None,
        is_machine=True,
    )
    return environment, problem


def _modules(folders: tuple[str, ...], loaded: str) -> dict[str, str]:
    """A folder is taken for a module's if its path spells the module's name and version."""
    return {
        folder: f"{name}/{version}"
        for name, version in re.findall(r"([^:]+)/([^:/]+)", loaded)
        for folder in folders
        if re.search(
            rf"(?i)/{re.escape(name.rpartition('/')[2])}[/-]{re.escape(version)}(?![\d.])", folder
        )
    }


def _cache(disk: Disk, arch: Arch) -> tuple[dict[str, list[str]], str | None]:
    content = disk.read(_CACHE)
    if content is None:
        return {}, f"{_CACHE} is missing or unreadable"
    try:
        entries = read_cache(content)
    except Corrupt as error:
        return {}, f"{_CACHE} is {error}"
    paths = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: not entry.is_baseline):
        if entry.machine == arch:
            paths[entry.name].append(entry.path)
    # The loader tries only the first entry of a name; if that is stale, the others do not count.
    return {
        name: found for name, found in paths.items() if len(found) == 1 or disk.exists(found[0])
    }, None


def _default_folders(disk: Disk, arch: Arch) -> tuple[str, ...]:
    """Those compiled into the loader; without a loader, those of the common distributions."""
    loader = disk.read(_INTERPRETERS[arch]) or b""
    runs = re.findall(rb"(?:/[\w./+-]{0,200}lib[\w./+-]{0,200}/\0)+", loader)
    if runs:
        return tuple(max(runs, key=len).decode().split("/\0")[:-1])
    folders = (f"lib/{arch}-linux-gnu", "lib64", "lib")
    return tuple(f"{prefix}/{folder}" for folder in folders for prefix in ("", "/usr"))


def system_copy(disk: Disk, environment: Environment, name: str) -> str | None:
    """The path of the system's own copy of a library, whatever the variables say."""
    paths = [
        *environment.cache.get(name, ()),
        *(f"{f}/{name}" for f in environment.default_folders),
    ]
    return next(filter(disk.exists, paths), None)


def glibc_version(disk: Disk, environment: Environment) -> Version | None:
    libc = disk.read(system_copy(disk, environment, "libc.so.6") or "/") or b""
    if banner := re.search(rb"release version (2\.\d{1,3})\b", libc):
        return parse_version(banner[1].decode())
    # A lower bound only: some releases add no symbol version.
    return _newest(rb"GLIBC_(2\.\d{1,3})\0", libc)


def glibcxx_version(disk: Disk, environment: Environment) -> Version | None:
    library = disk.read(system_copy(disk, environment, "libstdc++.so.6") or "/") or b""
    return _newest(rb"GLIBCXX_(3\.4\.\d{1,3})\0", library)


def _newest(pattern: bytes, content: bytes) -> Version | None:
    return max((parse_version(v.decode()) for v in re.findall(pattern, content)), default=None)
