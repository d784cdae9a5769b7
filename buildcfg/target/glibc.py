"""A machine's glibc: its version, and where its loader looks."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Literal

from buildcfg.elf.blob import Corrupt
from buildcfg.errors import InputError
from buildcfg.facts.cpus import cpu_with_flags
from buildcfg.facts.tables import Version, parse_version
from buildcfg.loader import Environment, Systems
from buildcfg.loader.libc import GLIBC_INTERPRETERS
from buildcfg.target.disk import Disk
from buildcfg.target.ld_cache import read_cache

Arch = Literal["x86_64", "aarch64"]

_ARCHES: tuple[Arch, ...] = ("x86_64", "aarch64")
_CACHE = "/etc/ld.so.cache"
_MKL_LAYERS = {
    "GNU": "gnu_thread",
    "INTEL": "intel_thread",
    "TBB": "tbb_thread",
    "SEQUENTIAL": "sequential",
}


def find_arch(disk: Disk) -> Arch:
    """This machine's own, unless an image has only the other's loader."""
    own = [arch for arch in _ARCHES if arch == os.uname().machine]
    present = [arch for arch in (*own, *_ARCHES) if disk.exists(GLIBC_INTERPRETERS[arch])]
    if not (choices := own if disk.is_live else present + own):
        raise InputError(f"only x86_64 and aarch64 machines are checked, not {os.uname().machine}")
    return choices[0]


def read_environment(
    disk: Disk, arch: Arch, variables: Mapping[str, str]
) -> tuple[Environment, str | None]:
    """The loader's search, and why the cache is not a part of it, if so."""
    library_path = variables.get("LD_LIBRARY_PATH")
    folders = tuple(re.split("[:;]", library_path)) if library_path else ()
    listed = re.sub("#.*", "", disk.text("/etc/ld.so.preload"))
    common = Environment(
        library_path=folders,
        modules=_modules(folders, variables.get("LOADEDMODULES", "")),
        mkl_threading=_MKL_LAYERS.get(variables.get("MKL_THREADING_LAYER", "").upper()),
        preload=tuple(re.findall(r"[^ :]+", variables.get("LD_PRELOAD", ""))),
        preload_file=tuple(re.findall(r"[^\s:]+", listed)),
        working_folder=os.path.realpath("/proc/self/cwd") if disk.is_live else None,
        systems=_cpu(disk),
        is_machine=True,
    )
    own, problem = _with_loader(common, disk, arch, GLIBC_INTERPRETERS[arch])

    @cache
    def of_interpreter(path: str) -> Environment:
        real = disk.tree.resolve(path) if path.startswith("/") else None
        is_another = real not in (None, disk.tree.resolve(GLIBC_INTERPRETERS[arch]))
        return _with_loader(common, disk, arch, path)[0] if is_another else own

    return replace(own, of_interpreter=of_interpreter), problem


def _with_loader(
    common: Environment, disk: Disk, arch: Arch, interpreter: str
) -> tuple[Environment, str | None]:
    """Adds what is compiled into this loader: its cache, its default folders and its release."""
    loader = disk.read(interpreter) or b""
    named = re.search(rb"\0(/[\w./+-]{0,400}/ld\.so\.cache)\0", loader)
    entries, problem = _cache(disk, arch, named[1].decode() if named else _CACHE)
    folders = _default_folders(loader, arch)
    found = replace(common, cache=entries, default_folders=folders, interpreter=interpreter)
    beside = os.path.dirname(disk.tree.resolve(interpreter) or "")
    glibc = _release(disk.read(f"{beside}/libc.so.6") or b"") or glibc_version(disk, found)
    # $LIB is the end of the first default folder: one name, or Debian's two.
    above, _, name = folders[0].rpartition("/")
    systems = common.systems._replace(
        lib=f"{os.path.basename(above)}/{name}" if name.endswith("-linux-gnu") else name,
        glibc=glibc,
        allows_newer_glibc=not glibc,
        has_backports=b"glibc-hwcaps" in loader,
    )
    return replace(found, systems=systems), problem


def _cpu(disk: Disk) -> Systems:
    """An image does not say which CPU will run it."""
    settings = disk.settings("/proc/cpuinfo", ":")
    if "flags" in settings:
        level = cpu_with_flags(settings["flags"].split()).name
        return Systems(cpu_levels=(level,), is_intel=settings.get("vendor_id") == "GenuineIntel")
    if "Features" in settings:
        return Systems(has_atomics="atomics" in settings["Features"].split())
    return Systems()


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


def _cache(disk: Disk, arch: Arch, path: str) -> tuple[dict[str, list[str]], str | None]:
    content = disk.read(path)
    if content is None:
        return {}, f"{path} is missing or unreadable"
    try:
        entries = read_cache(content)
    except Corrupt as error:
        return {}, f"{path} is {error}"
    paths = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: not entry.is_baseline):
        if entry.machine == arch:
            paths[entry.name].append(entry.path)
    return dict(paths), None


def _default_folders(loader: bytes, arch: Arch) -> tuple[str, ...]:
    """Those compiled into the loader; without a loader, those of the common distributions."""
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
    return _release(disk.read(system_copy(disk, environment, "libc.so.6") or "/") or b"")


def _release(libc: bytes) -> Version | None:
    if banner := re.search(rb"release version (2\.\d{1,3})\b", libc):
        return parse_version(banner[1].decode())
    # A lower bound only: some releases add no symbol version.
    return _newest(rb"GLIBC_(2\.\d{1,3})\0", libc)


def glibcxx_version(disk: Disk, environment: Environment) -> Version | None:
    library = disk.read(system_copy(disk, environment, "libstdc++.so.6") or "/") or b""
    return _newest(rb"GLIBCXX_(3\.4\.\d{1,3})\0", library)


def _newest(pattern: bytes, content: bytes) -> Version | None:
    return max((parse_version(v.decode()) for v in re.findall(pattern, content)), default=None)
