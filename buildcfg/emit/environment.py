"""Environment variables: shell exports for a build."""

import shlex

from buildcfg.emit.quoting import comment
from buildcfg.plan import Plan


def beyond_env(plan: Plan) -> list[str]:
    """The promises that only the guard can keep."""
    decisions = plan.decisions
    ignores_env = "reads-environment" not in plan.quirks
    exported = {setting.value for setting in plan.settings if "env" in setting.formats}
    promises = {
        "the project's own options": plan.cmake_names and ignores_env,
        "a build without CUDA": decisions.cuda.value == "off" and ignores_env,
        "a build without BLAS": decisions.blas.value == "none" and ignores_env,
        "the BLAS's folder": decisions.blas_root.value not in (None, *exported),
        "linking with no driver": decisions.libcuda.value == "link",
        "lazy driver loading": "lazy" in (decisions.libcuda.value, decisions.nvml.value),
        "MKL's threading layer": decisions.blas.value == "mkl",
        "one OpenMP runtime": decisions.openmp.value,
        "static libraries": any(each.value == "static" for _, each in decisions.made()),
        "code for an older CPU": decisions.cpu.value,
        "the page size": decisions.page_size.value,
        "objects for an old linker": decisions.relocations.value,
    }
    return [promise for promise, made in promises.items() if made]


def to_env(plan: Plan) -> str:
    lines = [
        f"# Made by buildcfg gen for the project {plan.project}. Change the profile, not this file."
    ]
    if plan.profile.description:
        lines.append(comment(plan.profile.description))
    if beyond := beyond_env(plan):
        lines += [
            "#",
            comment(f"Variables alone cannot give {', '.join(beyond)}."),
            "# Start the build with buildcfg run, or export the full path of flags.cmake as "
            "CMAKE_TOOLCHAIN_FILE.",
        ]
    for setting in plan.settings:
        if "env" in setting.formats:
            export = f"export {setting.name}={shlex.quote(setting.value)}"
            lines += ["", comment(setting.reason), export]
    return "\n".join(lines) + "\n"
