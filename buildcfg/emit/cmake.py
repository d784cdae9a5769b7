"""flags.cmake: the plan's values, followed by the parts of `templates/cmake/` that they need."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from buildcfg.emit.guard import guard_files
from buildcfg.emit.quoting import bracket, check_cmake_path, cmake_argument, comment
from buildcfg.facts import cpus
from buildcfg.facts.symbols import LIBCUDA, NVML, driver_symbols
from buildcfg.facts.tables import dotted
from buildcfg.plan import Plan, Setting
from buildcfg.plan.guard import link_rules
from buildcfg.plan.project import shipped_cmake_names
from buildcfg.profile import to_toml
from buildcfg.shipped import template_text
from buildcfg.vendors import mkl


def to_cmake(plan: Plan) -> str:
    check_cmake_path("cuda.root", plan.decisions.cuda_root.value or "")
    check_cmake_path("blas.root", plan.decisions.blas_root.value or "")
    notes = [plan.profile.description] if plan.profile.description else []
    notes += [f"Warning: {finding.message}. {finding.fix}" for finding in plan.warnings]
    sections = {
        "project": plan.project,
        "notes": "".join(f"\n{comment(note)}" for note in notes),
        "decisions": "\n".join(
            f"{comment(each.reason)}\nset(BUILDCFG_{name.upper()} {cmake_argument(each.text)})"
            for name, each in plan.decisions.made()
        ),
        "settings": "\n\n".join(
            [
                _function("settings", (each for each in plan.settings if not each.found)),
                _function("found_settings", (each for each in plan.settings if each.found)),
                _function("omitted_settings", plan.omitted),
            ]
        ),
        "parts": "\n".join(_parts(plan)),
    }
    return re.sub(r"@(\w+)@", lambda name: sections[name[1]], template_text("flags.cmake"))


def failing_cmake(reasons: Iterable[str]) -> str:
    """What stands in place of flags.cmake when gen fails. CMake would accept an empty file."""
    text = "\n".join(["buildcfg gen could not make this file:", *reasons])
    return f"message(FATAL_ERROR {bracket(text)})\n"


def _function(name: str, settings: Iterable[Setting]) -> str:
    lines = [f"function(buildcfg_{name})"]
    for setting in settings:
        if "cmake" not in setting.formats:
            continue
        lines.append(comment(setting.reason, "  "))
        if setting.needs_cmake:
            lines.append(f"  buildcfg_need_cmake({setting.needs_cmake} {setting.name})")
        if setting.found:
            lines.append(f"  buildcfg_pin_found({setting.name} {setting.value})")
        else:
            lines.append(f"  buildcfg_pin({setting.name} {cmake_argument(setting.value)})")
    return "\n".join([*lines, "endfunction()"])


def _parts(plan: Plan) -> Iterator[str]:
    scripts = guard_files(plan)
    # verify needs no project, and the path of a project file belongs to one machine.
    texts = {"profile": to_toml(replace(plan.profile, project=None)), **scripts, **_sources(plan)}
    # The first digest tells whether a build folder can be kept. The second follows any change.
    decided = [(name, decision.text) for name, decision in plan.decisions.made()]
    pinned = [(each.name, each.value) for each in plan.settings if "cmake" in each.formats]
    kept_gpus = [each.path for each in plan.profile.waivers if each.rule == "gpu-coverage"]
    values = {
        "settings_digest": _digest(decided, pinned, kept_gpus),
        "digest": _digest(pinned, *texts.values()),
        "scripts": ";".join(scripts),
        **_facts(plan),
    }
    yield "".join(
        f"set(_buildcfg_{name} {cmake_argument(text)})\n" for name, text in values.items()
    )
    for name, text in texts.items():
        yield f"set(_buildcfg_text_{name} {bracket(text)})\n"
    yield from (template_text(f"cmake/{name}.cmake") for name in _part_names(plan))


def _digest(*things: object) -> str:
    return f"{zlib.crc32(''.join(map(str, things)).encode()):08x}"


def _facts(plan: Plan) -> dict[str, str]:
    decisions = plan.decisions
    can_stop = any(rule.action.startswith(("refuse", "swap")) for rule in link_rules(plan))
    facts = {
        "project": plan.project,
        "project_names": ";".join(plan.cmake_names).lower(),
        "quirks": ";".join(plan.quirks),
        "can_stop_a_link": "ON" if can_stop else "OFF",
    }
    if not plan.cmake_names:
        shipped = (f"{name}={','.join(names)}" for name, names in shipped_cmake_names().items())
        facts["shipped_projects"] = ";".join(shipped).lower()
    if decisions.blas.value == "mkl":
        facts["mkl_obeys_pin"] = dotted(mkl.MKL_OBEYS_PIN)
        facts["mkl_follows_libgomp"] = dotted(mkl.MKL_FOLLOWS_LIBGOMP.version)
        facts["mkl_loads_locally"] = dotted(mkl.MKL_LOADS_LOCALLY.version)
    if cpu := decisions.cpu.value:
        facts["ways_to_name_cpu"] = ";".join(cpus.compiler_flags(cpu))
    return facts


def _part_names(plan: Plan) -> Iterator[str]:
    decisions = plan.decisions
    has_blas = decisions.links_blas and "own-blas" not in plan.quirks
    yield from ("state", "pin", "build_folder", "compiler", "system")
    if decisions.cpu.value:
        yield "cpu"
    if decisions.libcuda.value or has_blas or decisions.openmp.value:
        yield "libraries"
    if decisions.libcuda.value:
        yield from ("toolkit", "use_toolkit", "driver", "cuda_libraries")
    if has_blas or decisions.openmp.value:
        yield "openmp"
    if has_blas:
        yield from ("blas", "mkl" if decisions.blas.value == "mkl" else "plain_blas")
    yield from ("verify", "guard", "targets", "main")


def _sources(plan: Plan) -> dict[str, str]:
    """The C files to compile, and the names of the driver's functions."""
    decisions = plan.decisions
    files = []
    if decisions.blas.value == "mkl":
        files += ["note.h", "mkl_pin.c", "mkl_promote.c"]
    if decisions.libcuda.value:
        files += ["note.h", "driver_stub.c"]
    if decisions.nvml.value in ("lazy", "off") or decisions.libcuda.value == "lazy":
        files += ["lazy_loader.c", "lazy_errors.c"]
    texts = {name.partition(".")[0]: template_text(f"c/{name}") for name in files}
    if decisions.libcuda.value:
        texts |= {"libcuda_names": _names(LIBCUDA), "nvml_names": _names(NVML)}
    return texts


def _names(soname: str) -> str:
    names = driver_symbols(soname)
    return "".join(" ".join(names[at : at + 3]) + "\n" for at in range(0, len(names), 3))
