"""A machine or an unpacked image, read from its files. Nothing is run, loaded or opened in /dev."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from buildcfg.errors import InputError
from buildcfg.facts.containers import CAPABILITIES_VARIABLE, Runtime
from buildcfg.facts.cpus import Cpu, cpu_with_flags
from buildcfg.facts.drivers import Driver
from buildcfg.facts.gpus import sm_of_board
from buildcfg.facts.tables import Version
from buildcfg.loader import Environment
from buildcfg.target.container import find_runtime
from buildcfg.target.disk import Disk
from buildcfg.target.glibc import Arch, find_arch, glibc_version, glibcxx_version, read_environment

MODULE_FILE = "/proc/driver/nvidia/version"
GPUS_FOLDER = "/proc/driver/nvidia/gpus"
DRIVER_VERSION = r"[1-9]\d{2,3}\.\d{1,3}(?:\.\d{1,3})?"


class Board(NamedTuple):
    name: str
    sm: int | None


@dataclass(frozen=True)
class Machine:
    root: str
    arch: Arch
    cpu: Cpu | None
    """None on aarch64, and for an image, which shows no CPU."""
    system: str
    """The distribution, as it calls itself."""
    family: str | None
    """Whose package names apply: ubuntu, debian or rhel."""
    glibc: Version | None
    glibcxx: Version | None
    page_size: int | None
    platform: Literal["linux", "wsl", "tegra"]
    runtime: Runtime | None
    capabilities_variable: str | None
    module: Driver | None
    """The version of the loaded kernel module."""
    lacks_module: bool
    """Whether the files show that none is loaded, as against showing nothing."""
    boards: tuple[Board, ...]
    devices: tuple[str, ...] | None
    """The GPU's device nodes; None where there is no /dev to look at."""
    closed_devices: tuple[str, ...]
    """Those that this user may not read and write."""
    environment: Environment
    link_folders: tuple[str, ...]
    """Where the variables send a linker that is run here."""
    cache_problem: str | None
    unknown_settings: tuple[str, ...] = ()
    """The variables and commands in an image's scripts that only running them would settle."""
    image: str | None = None
    """The image's name, where `root` is only its temporary folder."""
    mounted: tuple[str, ...] = ()
    """The given paths that lie outside `root`."""
    has_stand_in: bool = False
    """Whether the module and the boards are those that an image is to get when it starts."""

    @property
    def sms(self) -> list[int]:
        return sorted({board.sm for board in self.boards if board.sm})


def read_machine(root: str, variables: Mapping[str, str], are_all: bool = False) -> Machine:
    """Unless the variables `are_all`, an image's own files add to them."""
    if not os.path.isdir(root):
        raise InputError(f"--root {root}: not a folder or an image")
    disk = Disk(root)
    if not os.path.samefile(root, disk.tree.root or "/"):
        # /proc/PID/root reads as a link to /, which would be this machine instead.
        raise InputError(f"--root {root}: lies in another mount namespace; run doctor inside it")
    unknown: tuple[str, ...] = ()
    if not (disk.is_live or are_all):
        from buildcfg.target.image_variables import image_variables

        variables, unknown = image_variables(disk, variables)
    arch = find_arch(disk)
    environment, cache_problem = read_environment(disk, arch, variables)
    release = disk.settings("/etc/os-release") or disk.settings("/usr/lib/os-release")
    nodes = disk.names_in("/dev")
    devices = [f"/dev/{name}" for name in nodes if re.fullmatch(r"nvidia(\d+|ctl|-uvm)|dxg", name)]
    module = _module(disk)
    platform = _platform(disk)
    shows_module = module or devices or platform != "linux" or disk.exists("/proc/driver/nvidia")
    page = re.search(r"KernelPageSize: +(4|16|64) kB", disk.text("/proc/self/smaps"))
    flags = disk.settings("/proc/cpuinfo", ":").get("flags")
    python_path = tuple(p for p in variables.get("PYTHONPATH", "").split(":") if p.startswith("/"))
    triton = variables.get("TRITON_LIBCUDA_PATH", "")
    return Machine(
        root=disk.tree.root or "/",
        arch=arch,
        cpu=cpu_with_flags(flags.split()) if flags and arch == "x86_64" else None,
        system=release.get("PRETTY_NAME") or release.get("ID") or "",
        family=_family(release),
        glibc=glibc_version(disk, environment),
        glibcxx=glibcxx_version(disk, environment),
        page_size=int(page[1]) << 10 if page else None,
        platform=platform,
        runtime=find_runtime(disk, variables),
        capabilities_variable=variables.get(CAPABILITIES_VARIABLE),
        module=module,
        lacks_module=not shows_module and disk.exists("/proc/self"),
        boards=_boards(disk, devices),
        devices=tuple(devices) if nodes else None,
        closed_devices=tuple(node for node in devices if not disk.may_use(node)),
        environment=replace(environment, python_path=python_path),
        link_folders=tuple(f"{variables.get('LIBRARY_PATH', '')}:{triton}".split(":")),
        cache_problem=cache_problem,
        unknown_settings=unknown,
    )


def _module(disk: Disk) -> Driver | None:
    found = re.search(rf"NVRM version:.*?\s({DRIVER_VERSION})\b", disk.text(MODULE_FILE))
    found = found or re.match(rf"({DRIVER_VERSION})$", disk.text("/sys/module/nvidia/version"))
    return Driver.parse(found[1]) if found else None


def _platform(disk: Disk) -> Literal["linux", "wsl", "tegra"]:
    if disk.exists("/dev/dxg") or disk.exists("/usr/lib/wsl/lib"):
        return "wsl"
    return "tegra" if disk.exists("/etc/nv_tegra_release") else "linux"


def _family(release: Mapping[str, str]) -> str | None:
    names = f"{release.get('ID')} {release.get('ID_LIKE')}".replace("fedora", "rhel").split()
    return next((name for name in names if name in ("ubuntu", "debian", "rhel")), None)


def _boards(disk: Disk, devices: list[str]) -> tuple[Board, ...]:
    found = [
        disk.settings(f"{GPUS_FOLDER}/{bus}/information", ":") for bus in disk.names_in(GPUS_FOLDER)
    ]
    # /proc may list the host's other GPUs too; a container has nodes only for its own.
    own = [each for each in found if f"/dev/nvidia{each.get('Device Minor')}" in devices]
    names = [each.get("Model") or "Unknown" for each in own or found]
    return tuple(Board(name, sm_of_board(name)) for name in names)
