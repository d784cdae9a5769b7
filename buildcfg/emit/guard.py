"""The guard's files: its scripts, and table.sh, which holds all that the profile decides."""

import re
from collections.abc import Iterator
from shlex import quote

from buildcfg.facts import cpus
from buildcfg.plan import Plan
from buildcfg.plan.guard import link_rules, other_blas_prefixes, static_libraries
from buildcfg.profile import Waiver
from buildcfg.shipped import template_text


def guard_files(plan: Plan) -> dict[str, str]:
    """Each text, by the name of its file without `.sh`."""
    scripts = ["guard", "edit", "response_file", "host", "link", "actions", "output"]
    scripts += ["ld", "check", "environment"]
    if plan.decisions.libcuda.value:
        scripts.append("cuda")
    if plan.decisions.gpus.value:
        scripts.append("gpus")
    if plan.decisions.blas_integers.value == 64:
        scripts += ["note_compile", "width"]
    texts = {name: template_text(f"guard/{name}.sh") for name in scripts}
    return {"table": "\n".join(_table(plan)) + "\n", **texts}


def _table(plan: Plan) -> Iterator[str]:
    yield "# What the profile asks of each command."
    for name, value in _values(plan).items():
        yield f"{name}={quote(value)}"

    yield "\n# What becomes of a library. actions.sh has the functions."
    yield "rule_for() { # NAME.KIND\n  case $1 in"
    for rule in link_rules(plan):
        action = " ".join([rule.action, *map(quote, rule.arguments)])
        yield f"    {' | '.join(rule.patterns)})\n      {action} ;;"
    yield "  esac\n}"

    if cpu := plan.decisions.cpu.value:
        within = [f"-march={name}" for name in cpus.march_values_within(cpu)]
        within += [way.split()[0] for way in cpus.compiler_flags(cpu)]
        beyond = ["-march=*", "-mcpu=*", *cpus.flags_beyond(cpu)]
        if cpu.level != cpus.LEVELS[-1]:
            beyond += ["-mavx512*", "-mavx10*", "-mamx*"]
        yield "\nexceeds_cpu() { # FLAG\n  case $1 in"
        yield f"    {' | '.join(dict.fromkeys(within))}) return 1 ;;"
        yield f"    {' | '.join(beyond)}) return 0 ;;"
        yield "  esac\n  return 1\n}"

    yield "\nis_waived() { # RULE PATH\n  case $1:/$2 in"
    yield from (f"    {_waiver_pattern(waiver)}) return 0 ;;" for waiver in plan.profile.waivers)
    yield "  esac\n  return 1\n}"


def _values(plan: Plan) -> dict[str, str]:
    decisions = plan.decisions
    gpus = decisions.gpus.value or []
    toolkit = decisions.cuda_version.text if decisions.cuda_version.value else ""
    if decisions.cuda_newest.value:
        toolkit = f"{decisions.cuda_newest.text} or older"
    is_wide = decisions.blas_integers.value == 64
    options = []
    if decisions.page_size.value:
        options += ["-z", f"max-page-size={decisions.page_size.value}"]
    if decisions.libstdcxx.value == "static":
        # An exported copy would take the place of the system's in other libraries of the process.
        options += ["--exclude-libs", "libstdc++.a"]
    return {
        "uses_cuda": "yes" if decisions.libcuda.value else "",
        "toolkit_wanted": toolkit,
        "gpus": ", ".join(f"sm_{gpu.name}" if gpu.real else f"compute_{gpu.name}" for gpu in gpus),
        "real_gpus": " ".join(gpu.name for gpu in gpus if gpu.real),
        "ptx_gpus": " ".join(gpu.name for gpu in gpus if gpu.ptx),
        # nvcc's name for LZ4.
        "compression": "speed" if decisions.compression.value else "",
        "cudart": decisions.cudart.value or "",
        # A project file sets the project's own option for the width.
        "doubts_width": "yes" if is_wide and not plan.has_project_file else "",
        "openmp": decisions.openmp.value or "",
        "cpu": decisions.cpu.text if decisions.cpu.value else "",
        "other_blas_functions": f"({'|'.join(other_blas_prefixes(decisions))})_",
        "static_libraries": " ".join(static_libraries(decisions)),
        "link_options": " ".join(options),
    }


def _waiver_pattern(waiver: Waiver) -> str:
    """The waiver's glob as a shell pattern, in which all but the wildcards is quoted."""
    pieces = re.split(r"([*?]|\[!?[\w.-]+\])", waiver.path, flags=re.ASCII)
    glob = "".join(piece if at % 2 else quote(piece) for at, piece in enumerate(pieces) if piece)
    return f"{quote(waiver.rule)}:{glob} | {quote(waiver.rule)}:*/{glob}"
