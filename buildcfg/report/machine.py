"""What `doctor` saw of a machine, as text and as data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from buildcfg.facts.containers import CAPABILITIES_VARIABLE, CAPABILITY_STEMS, REMEDIES
from buildcfg.facts.drivers import Driver, branch_of
from buildcfg.facts.symbols import LIBCUDA, NVML
from buildcfg.facts.tables import dotted
from buildcfg.loader.process import ALREADY_LOADED
from buildcfg.report.text import Painter, first_few, printable
from buildcfg.requirements.site import Site
from buildcfg.target.driver_copy import DriverCopy, compat_locations, version_of

_PLATFORMS = {"linux": "", "wsl": "WSL", "tegra": "Tegra"}


def as_data(site: Site) -> dict[str, Any]:
    machine = site.machine
    return {
        "root": machine.root,
        "system": machine.system or None,
        "arch": machine.arch,
        "glibc": machine.glibc and dotted(machine.glibc),
        "page_size": machine.page_size,
        "platform": machine.platform,
        "runtime": machine.runtime,
        "kernel_module": machine.module and str(machine.module),
        "driver": site.driver and str(site.driver),
        "gpus": [board._asdict() for board in machine.boards],
        "devices": machine.devices,
        "libraries": {
            name: copy
            and {
                "path": copy.path,
                "found_by": copy.how,
                "version": copy.version and str(copy.version),
                "stub": site.is_stub(copy),
                "compat": _is_compat(site, copy),
            }
            for name, copy in _libraries(site).items()
        },
        "capabilities": _in_order(site.capabilities),
        "capabilities_variable": machine.capabilities_variable,
        "loaded": [
            {"by": by, "name": name, "path": path, "found_by": how or None}
            for by, name, path, how in _loaded(site)
        ],
    }


def as_text(site: Site, colour: bool = False, whole: bool = False) -> str:
    """With `whole`, also every library that the files load."""
    paint = Painter(colour)
    rows = [(label, printable(text)) for label, text in _rows(site)]
    width = max(len(label) for label, _ in rows)
    lines = [f"{paint(label.ljust(width), bold=True)}  {text}" for label, text in rows]
    if whole and site.subject.given:
        found = {(name, path, how) for _, name, path, how in _loaded(site)}
        lines += [
            "",
            *sorted(
                printable(f"{name} => " + (f"{path}, through {how}" if path else "not found"))
                for name, path, how in found
            ),
        ]
    return "\n".join(lines) + "\n\n"


def _rows(site: Site) -> Iterator[tuple[str, str]]:
    machine = site.machine
    if machine.root != "/":
        yield "root", machine.root
    glibc = f"glibc {dotted(machine.glibc)}" if machine.glibc else "no glibc found"
    parts = [machine.system, _PLATFORMS[machine.platform], machine.arch, glibc]
    yield "system", ", ".join(filter(None, parts))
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
    for name, copy in _libraries(site).items():
        yield name, f"{copy.path} ({_kind(site, copy)}), through {copy.how}" if copy else "absent"
    yield from _unused_compat(site)
    if machine.capabilities_variable is not None or (machine.runtime and site.capabilities):
        yield "capabilities", _capabilities(site)


def _libraries(site: Site) -> dict[str, DriverCopy | None]:
    asked = {need.name: need.copy for need in reversed(site.needs)}
    return {name: asked.get(name, site.find(name)) for name in (LIBCUDA, NVML, *sorted(asked))}


def _loaded(site: Site) -> Iterator[tuple[str, str, str | None, str]]:
    for user, link in site.subject.links:
        if link.how != ALREADY_LOADED:
            yield user.path, link.name, link.file.path if link.file else None, link.how


def _with_cuda(driver: Driver) -> str:
    branch = branch_of(driver)
    return f"{driver}" + f", CUDA {dotted(branch.cuda)}" * (branch.number == driver.branch)


def _is_compat(site: Site, copy: DriverCopy) -> bool:
    return copy.is_compat and copy.version != site.machine.module


def _kind(site: Site, copy: DriverCopy) -> str:
    if site.is_stub(copy):
        return "a stub"
    if copy.version and _is_compat(site, copy):
        return f"cuda-compat {_with_cuda(copy.version)}"
    return str(copy.version or "version unknown")


def _unused_compat(site: Site) -> Iterator[tuple[str, str]]:
    tree, libcuda = site.subject.tree, _libraries(site)[LIBCUDA]
    for location in compat_locations(tree):
        real = tree.resolve(location) or location
        if not libcuda or real != tree.resolve(libcuda.location):
            version = version_of(real, tree)
            release = f" ({_with_cuda(version)})" if version else ""
            yield "cuda-compat", f"{location}{release}, not in use"


def _capabilities(site: Site) -> str:
    text = f"{', '.join(_in_order(site.capabilities)) or 'none'}, going by the files"
    value = site.machine.capabilities_variable
    if value is None:
        return text
    # `video` mounts libcuda too.
    claimed = site.claimed_capabilities
    claimed |= {"compute"} if "video" in claimed else set()
    differing = _in_order((claimed ^ site.capabilities) - {"display", "ngx"})
    verdict = f"disagrees on {', '.join(differing)}" if differing else "agrees"
    return f"{text}; {CAPABILITIES_VARIABLE}={value} {verdict}"


def _in_order(capabilities: set[str]) -> list[str]:
    return [name for name in CAPABILITY_STEMS if name in capabilities]
