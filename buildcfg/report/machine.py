"""What `doctor` saw of a machine, as text and as data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from buildcfg.facts.containers import CAPABILITIES_VARIABLE, CAPABILITY_STEMS, REMEDIES
from buildcfg.facts.drivers import JETPACK_6, Driver, branch_of
from buildcfg.facts.symbols import LIBCUDA, NVML
from buildcfg.facts.tables import dotted
from buildcfg.needs.host import Host
from buildcfg.report.text import Painter, first_few, printable
from buildcfg.target.driver_copy import DriverCopy

_PLATFORMS = {"linux": "", "wsl": "WSL", "tegra": "Tegra"}


def as_data(host: Host) -> dict[str, Any]:
    machine = host.machine
    return {
        "root": machine.image or machine.root,
        "mounted": machine.mounted,
        "driver_is_assumed": machine.has_stand_in,
        "system": machine.system or None,
        "arch": machine.arch,
        "cpu": machine.cpu and machine.cpu.name,
        "glibc": machine.glibc and dotted(machine.glibc),
        "page_size": machine.page_size,
        "platform": machine.platform,
        "runtime": machine.runtime,
        "kernel_module": machine.module and str(machine.module),
        "driver": host.driver and str(host.driver),
        "gpus": [board._asdict() for board in machine.boards],
        "devices": machine.devices,
        "libraries": {
            name: copy
            and {
                "path": copy.path,
                "found_by": str(copy.found_by),
                "version": copy.version and str(copy.version),
                "stub": host.is_stub(copy),
                "compat": _is_compat(host, copy),
            }
            for name, copy in _libraries(host).items()
        },
        "capabilities": _in_order(host.capabilities),
        "capabilities_variable": machine.capabilities_variable,
        "loaded": [
            {"by": by, "name": name, "path": path, "found_by": found_by or None}
            for by, name, path, found_by in _loaded(host)
        ],
    }


def as_text(host: Host, colour: bool = False, whole: bool = False) -> str:
    """With `whole`, also every library that the files load."""
    paint = Painter(colour)
    rows = [(label, printable(text)) for label, text in _rows(host)]
    width = max(len(label) for label, _ in rows)
    lines = [f"{paint(label.ljust(width), bold=True)}  {text}" for label, text in rows]
    if whole and host.artifact.given:
        found = {(name, path, found_by) for _, name, path, found_by in _loaded(host)}
        lines += [
            "",
            *sorted(
                printable(f"{name} => " + (f"{path}, through {found_by}" if path else "not found"))
                for name, path, found_by in found
            ),
        ]
    return "\n".join(lines) + "\n\n"


def _rows(host: Host) -> Iterator[tuple[str, str]]:
    machine = host.machine
    if machine.root != "/":
        yield "root", machine.image or machine.root
    if machine.mounted:
        yield "not in the image", f"{', '.join(machine.mounted)}, taken from this machine"
    glibc = f"glibc {dotted(machine.glibc)}" if machine.glibc else "no glibc found"
    parts = [machine.system, _PLATFORMS[machine.platform], machine.arch, glibc]
    yield "system", ", ".join(filter(None, parts))
    if machine.arch == "x86_64":
        yield "CPU", machine.cpu.name if machine.cpu else "not checked"
    if machine.has_stand_in:
        driver = _with_cuda(machine.module) if machine.module else "any version"
        yield "driver", f"{driver}, assumed to be mounted when the image starts"
        yield "GPUs", ", ".join(dict.fromkeys(b.name for b in machine.boards)) or "not checked"
        yield from _unused_compat(host)
        return
    yield "container", REMEDIES[machine.runtime].title if machine.runtime else "none seen"
    unseen = "none" if machine.lacks_module else "not checked"
    yield "kernel module", _with_cuda(machine.module) if machine.module else unseen
    boards = [
        f"{count} x {board.name} ({f'sm_{board.sm}' if board.sm else 'unknown'})"
        for board, count in Counter(machine.boards).items()
    ]
    yield "GPUs", ", ".join(boards) or unseen
    nodes = (node.removeprefix("/dev/") for node in machine.devices or ())
    yield (
        "device nodes",
        "not checked" if machine.devices is None else first_few(nodes, 12) or "none",
    )
    for name, copy in _libraries(host).items():
        yield (
            name,
            f"{copy.path} ({_kind(host, copy)}), through {copy.found_by}" if copy else "absent",
        )
    yield from _unused_compat(host)
    if machine.capabilities_variable is not None or (machine.runtime and host.capabilities):
        yield "capabilities", _capabilities(host)


def _libraries(host: Host) -> dict[str, DriverCopy | None]:
    asked = {request.name: request.copy for request in reversed(host.requests)}
    return {name: asked.get(name, host.find(name)) for name in (LIBCUDA, NVML, *sorted(asked))}


def _loaded(host: Host) -> Iterator[tuple[str, str, str | None, str]]:
    for user, link in host.artifact.links:
        if link.found_by.kind != "already-loaded":
            path, found_by = (link.file.path, str(link.found_by)) if link.file else (None, "")
            yield user.path, link.name, path, found_by


def _with_cuda(driver: Driver) -> str:
    branch = branch_of(driver)
    is_listed = driver.branch in (branch.number, JETPACK_6)
    return f"{driver}, CUDA {dotted(branch.cuda)}" if is_listed else str(driver)


def _is_compat(host: Host, copy: DriverCopy) -> bool:
    return copy.is_compat and copy.version != host.machine.module


def _kind(host: Host, copy: DriverCopy) -> str:
    if host.is_stub(copy):
        return "a stub"
    if copy.version and _is_compat(host, copy):
        return f"cuda-compat {_with_cuda(copy.version)}"
    return str(copy.version or "version unknown")


def _unused_compat(host: Host) -> Iterator[tuple[str, str]]:
    libcuda = _libraries(host)[LIBCUDA]
    for copy in host.compat_copies:
        if not libcuda or copy.file is not libcuda.file:
            release = f" ({_with_cuda(copy.version)})" if copy.version else ""
            yield "cuda-compat", f"{copy.location}{release}, not in use"


def _capabilities(host: Host) -> str:
    text = f"{', '.join(_in_order(host.capabilities)) or 'none'}, going by the files"
    value = host.machine.capabilities_variable
    if value is None:
        return text
    # `video` mounts libcuda too.
    claimed = host.claimed_capabilities
    claimed |= {"compute"} if "video" in claimed else set()
    differing = _in_order((claimed ^ host.capabilities) - {"display", "ngx"})
    verdict = f"disagrees on {', '.join(differing)}" if differing else "agrees"
    return f"{text}; {CAPABILITIES_VARIABLE}={value} {verdict}"


def _in_order(capabilities: set[str]) -> list[str]:
    return [name for name in CAPABILITY_STEMS if name in capabilities]
