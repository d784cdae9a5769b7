"""What a configured project would compile and link, without the minutes of compiling it."""

import re
import shlex
from pathlib import Path

from support.cmake_builds import PROJECTS, run


def commands(build, target):
    return run("ninja", "-C", build.tree, "-t", "commands", target).stdout.splitlines()


def link_line(build, target):
    """The last command that makes a shared library, as words."""
    line = [command for command in commands(build, target) if " -shared " in command][-1]
    return shlex.split(next(part for part in line.split("&&") if " -shared " in part))


def nvcc_lines(build, target):
    lines = [command for command in commands(build, target) if " -x cu " in command]
    assert lines
    return lines


def gpu_code(build, target):
    """Every sm_ and compute_ that the guard asks nvcc for. All CUDA sources must agree."""
    script = build.tree / "nvcc-lines.sh"
    script.write_text("".join(f"{line}; echo END\n" for line in nvcc_lines(build, target)))
    guarded = run("sh", script, cwd=build.tree, env={"BUILDCFG_DRY_RUN": 1}).stdout
    (code,) = {
        frozenset(re.findall(r"\w+", " ".join(re.findall(r",code=(\[.*?\]|\w+)", line))))
        for line in guarded.split("\nEND\n")[:-1]
    }
    return code


def _link_probe(build, target, flags):
    """The probe's path, and the linker's trace."""
    words = link_line(build, target)
    del words[words.index("-o") : words.index("-o") + 2]
    unbuilt = {
        w for w in words if re.fullmatch(r"[^-].*\.[oa]", w) and not (build.tree / w).exists()
    }
    # CMake pads the run path with colons, which the install step takes out.
    kept = [w.rstrip(":") for w in words if w not in unbuilt and "--dependency-file" not in w]
    probe, library = build.tree / "probe.o", build.prefix / "libprobe.so"
    build.prefix.mkdir(exist_ok=True)
    run("gcc", "-c", "-fPIC", *flags, PROJECTS / "numbers/numbers.c", "-o", probe)
    kept.insert(kept.index("-shared"), probe)
    return library, run(*kept, "-Wl,--trace", "-o", library, cwd=build.tree).stdout


def link_probe(build, target, *flags):
    """Run the project's link line on numbers.c, built with these flags, in place of its code."""
    return _link_probe(build, target, flags)[0]


def files_linked(build, target, folder):
    """The names of the files under this folder that the linker opens for that link line."""
    opened = [Path(line) for line in _link_probe(build, target, ())[1].splitlines()]
    return {file.name for file in opened if (build.tree / file).resolve().is_relative_to(folder)}


def empty_library(path):
    """In place of a library of hundreds of megabytes, where only the choice of file matters."""
    run("gcc", "-shared", "-x", "c", "/dev/null", "-o", path)
    return path


def nccl_stand_in(prefix):
    (prefix / "lib").mkdir(parents=True)
    (prefix / "include").mkdir()
    (prefix / "include/nccl.h").touch()
    empty_library(prefix / "lib/libnccl.so")
    run("ar", "rc", prefix / "lib/libnccl_static.a")
    return prefix
