"""What an artifact requires, as text or JSON."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from buildcfg.facts.cpus import newest_first
from buildcfg.facts.drivers import DriverRange, branches
from buildcfg.facts.gpus import gpus, gpus_beside
from buildcfg.facts.libraries import GLIBC_LIBRARIES, driver_library
from buildcfg.facts.tables import dotted
from buildcfg.loader import File
from buildcfg.needs.coverage import targets
from buildcfg.needs.model import DriverNeed, ImportNeed, RuntimeNeed
from buildcfg.needs.numerics import Provider
from buildcfg.needs.summary import Requirements
from buildcfg.needs.versions import version_needs
from buildcfg.report import phrases
from buildcfg.report.text import Painter, counted, first_few, printable
from buildcfg.vendors import blas, openmp
from buildcfg.vendors.cuda import CudaUse

_STATUS_COLOURS = {"native": "green", "JIT": "cyan", "partial": "yellow", "no": "red"}


def as_text(needs: Requirements, colour: bool = False) -> str:
    paint = Painter(colour)
    lines = [
        f"{paint(f'{label:<11}', bold=True)} {printable(text)}"
        for label, text in _rows(needs)
        if text
    ]
    if needs.grid:
        lines += ["", *_grid(needs, paint), "", *_sizes(needs, paint)]
    return "\n".join(lines) + "\n"


def _rows(needs: Requirements) -> Iterator[tuple[str, str]]:
    yield "files", f"{counted(len(needs.files), 'binary file')} for {', '.join(needs.machines)}"
    if needs.drivers is None:
        is_hidden = needs.skipped or any(file.binary.hidden_content for file in needs.files)
        yield "driver", "not known, as some code cannot be read" if is_hidden else "not needed"
    else:
        first = needs.driver_needs[0]
        floor = f"{needs.driver_floor} or newer" if needs.drivers else "none works"
        yield "driver", f"{floor}, set by {cause_of(first)} in {first.file.path}"
        yield "", _set_by_packages(needs.driver_floor_files)
        for need in needs.driver_needs if needs.drivers else ():
            if gaps := (~need.drivers & DriverRange.between(needs.drivers.oldest)):
                yield "", f"but not {gaps}, because of {cause_of(need)} in {need.file.path}"
    yield "toolkit", ", ".join(f"CUDA {release}" for release in needs.toolkits)
    code = {"SASS": needs.sass, "PTX": needs.ptx}
    if needs.sass or needs.ptx:
        yield (
            "GPU code",
            "; ".join(f"{k} {', '.join(names) or 'none'}" for k, names in code.items()),
        )
    yield "must load", ", ".join(needs.driver_needed)
    yield "may open", ", ".join(needs.driver_opened)
    yield from _cpu_rows(needs)
    for family, label in {"GLIBC": "glibc", "GLIBCXX": "libstdc++"}.items():
        if floor_set := needs.floors.get(family):
            version = (
                dotted(floor_set.version)
                if label == "glibc"
                else f"{family}_{dotted(floor_set.version)}"
            )
            yield label, f"{version}, set by {floor_set.evidence} in {floor_set.path}"
            yield "", _set_by_packages(floor_set.files)
    yield "BLAS", _providers(needs.blas, blas.TITLES)
    yield "OpenMP", _providers(needs.openmp, openmp.TITLES)
    external = (n for n in needs.external if n not in GLIBC_LIBRARIES and not driver_library(n))
    yield "external", first_few(external, 16)
    for file in needs.files:
        if file.binary.hidden_content:
            yield "not read", f"{file.path}: {file.binary.hidden_content}"
    for each in needs.skipped:
        yield "not read", f"{each.path}: {each.reason}"


def _packages(files: Iterable[File]) -> list[tuple[str, str]]:
    owners = (file.owner for file in files)
    return sorted({(owner.name, owner.version) for owner in owners if owner})


def _set_by_packages(files: Sequence[File]) -> str:
    """One wheel or conda package need not be told its own name."""
    names = [" ".join(package) for package in _packages(files)]
    if not names or (len(names) == 1 and all(file.package for file in files)):
        return ""
    return f"needed by {', '.join(names)}"


def _cause_data(evidence: str, path: str, files: Iterable[File]) -> dict[str, Any]:
    packages = [{"name": name, "version": version} for name, version in _packages(files)]
    return {"evidence": evidence, "path": path, "packages": packages}


def _cpu_floor_files(needs: Requirements) -> list[File]:
    floor = needs.cpu
    if not floor or not floor.set_by:
        return []
    own = ((file, needs.needs.cpu.of_files({file}).floor()) for file in needs.deciding)
    return [
        floor.set_by.file,
        *(f for f, each in own if each and each.set_by and each.cpu == floor.cpu),
    ]


def _cpu_rows(needs: Requirements) -> Iterator[tuple[str, str]]:
    if "aarch64" in needs.machines:
        yield "CPU", "not known for aarch64, whose instructions are not read"
    if floor := needs.cpu:
        cause = floor.set_by and f", set by {floor.set_by.features[0]} in {floor.set_by.file.path}"
        yield "CPU", f"{floor.cpu or 'no known CPU has all that it needs'}{cause or ''}"
        yield "", _set_by_packages(_cpu_floor_files(needs))
        for each in floor.unsure[:3]:
            yield "", f"or perhaps {each.title}, for {each.features[0]} in {each.file.path}"


def cause_of(need: DriverNeed) -> str:
    if isinstance(need, RuntimeNeed):
        return f"CUDA {need.runtime.release} ({need.runtime.source})"
    if isinstance(need, ImportNeed):
        return f"the import of {need.symbols[0]}"
    code = f"PTX {need.obstacle.ptx}" if need.obstacle.ptx else "zstd-compressed device code"
    return f"{code} in .nv_fatbin"


def _providers(providers: Sequence[Provider], titles: Mapping[str, str]) -> str:
    parts = []
    for kind in dict.fromkeys(provider.kind for provider in providers):
        same = [provider for provider in providers if provider.kind == kind]
        widths = " and ".join(sorted({f"{p.integers}-bit" for p in same if p.integers}))
        places = dict.fromkeys(
            phrases.source(p.origin)
            if p.name
            else f"inside {p.user.name}"
            if p.is_static
            else p.user.name
            for p in same
        )
        title = f"{titles[kind]}, {widths} integers" if widths else titles[kind]
        parts.append(f"{title} ({first_few(places, 3)})")
    return "; ".join(parts) or "none"


def _grid(needs: Requirements, paint: Painter) -> Iterator[str]:
    """Neighbouring branches, and GPUs of one generation, share a line where they are alike."""
    sms = gpus_beside(needs.machines)
    first = needs.driver_floor.branch if needs.driver_floor else 0
    numbers = [branch.number for branch in branches() if branch.number >= first]

    def status(sm: int, branch: int) -> str:
        return needs.grid[sm].get(branch, "-")

    columns = [list(run) for _, run in groupby(numbers, lambda b: [status(sm, b) for sm in sms])]
    heads = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in columns]
    rows = []
    for (generation, cells), run in groupby(
        sms, lambda sm: (gpus()[sm].generation, [status(sm, column[0]) for column in columns])
    ):
        if set(cells) != {"-"}:
            group = list(run)
            label = f"{generation} {', '.join(map(str, group))} ({gpus()[group[0]].boards[0]})"
            rows.append((label, cells))
    width = max((len(label) for label, _ in rows), default=0)
    yield paint(
        f"{'GPU by driver':<{width}}  " + " ".join(f"{h:<7}" for h in heads).rstrip(), bold=True
    )
    for label, cells in rows:
        padded = (paint(cell, _STATUS_COLOURS.get(cell)) + " " * (7 - len(cell)) for cell in cells)
        yield f"{label:<{width}}  {' '.join(padded)}".rstrip()
    yield "(-: that driver does not support that GPU)"


def _sizes(needs: Requirements, paint: Painter) -> Iterator[str]:
    yield paint("Size of device code", bold=True)
    for kind, names in {"sass": needs.sass, "ptx": needs.ptx}.items():
        for name in names:
            size = needs.sizes[kind, name]
            amount = f"{size / (1 << 20):.1f} MiB" if size >= 1 << 20 else f"{size / 1024:.1f} KiB"
            yield f"{kind.upper():<4} {name:<5}{amount:>11}"


def as_json(needs: Requirements) -> str:
    floors = needs.floors
    reasons = {
        family.lower(): _cause_data(floor.evidence, floor.path, floor.files)
        for family, floor in floors.items()
    }
    for need in needs.driver_needs[:1]:
        reasons["driver"] = _cause_data(cause_of(need), need.file.path, needs.driver_floor_files)
    if needs.cpu and (cause := needs.cpu.set_by):
        reasons["cpu"] = _cause_data(cause.features[0], cause.file.path, _cpu_floor_files(needs))
    document = {
        "version": 1,
        "files": [_file_data(file, cuda) for file, cuda in needs.files.items()],
        "requires": {
            "driver": str(needs.driver_floor) if needs.driver_floor else None,
            "driver_range": needs.drivers.as_specifiers() if needs.drivers else None,
            **{
                family.lower(): dotted(floors[family].version) if family in floors else None
                for family in ("GLIBC", "GLIBCXX", "CXXABI")
            },
            "sass": needs.sass,
            "ptx": needs.ptx,
            "arch": needs.machines,
            "cpu": needs.cpu.cpu.name if needs.cpu and needs.cpu.cpu else None,
            "cpu_undecided": [each.file.path for each in needs.cpu.unsure] if needs.cpu else [],
            "toolkit": needs.toolkits,
            "blas": sorted({provider.kind for provider in needs.blas}),
            "blas_integers": sorted({p.integers for p in needs.blas if p.integers}),
            "openmp": sorted({provider.kind for provider in needs.openmp}),
            "driver_needed": needs.driver_needed,
            "driver_opened": needs.driver_opened,
            "external": needs.external,
        },
        "set_by": reasons,
        "gpus": {
            str(sm): {str(branch): status for branch, status in cells.items()}
            for sm, cells in needs.grid.items()
        },
        "device_code_bytes": {
            kind: {name: size for (of, name), size in sorted(needs.sizes.items()) if of == kind}
            for kind in ("sass", "ptx")
        },
        "unreadable": list(map(vars, needs.unreadable)),
        "skipped": list(map(vars, needs.skipped)),
    }
    return json.dumps(document, indent=2) + "\n"


def _file_data(file: File, cuda: CudaUse) -> dict[str, Any]:
    binary = file.binary
    versions = {need.family: need.version for need in reversed(version_needs(file))}
    return {
        "path": file.path,
        "kind": binary.kind,
        "arch": binary.machine,
        "cpu_features": binary.cpu and newest_first(need.feature for need in binary.cpu.needs),
        "flushes_to_zero": binary.flushes_to_zero,
        "size": binary.size,
        "soname": binary.soname,
        "needed": binary.needed,
        "run_path": binary.run_path,
        "executable_stack": binary.executable_stack,
        **{
            family.lower(): dotted(versions[family]) if family in versions else None
            for family in ("GLIBC", "GLIBCXX")
        },
        "sass": targets([binary.device_code], "sass"),
        "ptx": targets([binary.device_code], "ptx"),
        "toolkit": cuda.runtimes[0].release if cuda.runtimes else None,
        "driver_imports": cuda.driver_imports,
        "driver_opened": cuda.driver_opened,
        "embedded": sorted(binary.marks.embedded),
    }
