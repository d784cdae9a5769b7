"""Generating flags, building a CMake project with them, and looking at the result."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from buildcfg.api import generate, load_profile
from support.parts import fetched_runtimes, program, require_tools

PROJECTS = Path(__file__).parent.parent / "gen/projects"
BUILDCFG = Path(sys.executable).with_name("buildcfg")
# What the developer's shell exports must not steer a test's build.
_STEERING = re.compile(r"(CMAKE_|CUDA|MKL|BLA_|CONDA_PREFIX|LD_|LDFLAGS|C(XX)?FLAGS|CC$|CXX$|OMP_)")


def run(*command, env=None, check=True, cwd=None):
    """Both output streams arrive in `stdout`."""
    require_tools(*command, *(env or {}).values())
    clean = {name: value for name, value in os.environ.items() if not _STEERING.match(name)}
    done = subprocess.run(
        [*map(str, command)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        env=clean | fetched_runtimes(env),
    )
    assert not (check and done.returncode), done.stdout
    return done


def failure(done):
    """The output of a command that must have failed, without CMake's line wrapping."""
    assert done.returncode != 0, done.stdout
    return " ".join(done.stdout.split())


def dynamic(file, tag):
    """The values of one dynamic tag, by readelf."""
    return re.findall(rf"\((?:{tag})\).*\[(.*)\]", run("readelf", "-d", file).stdout)


def run_path(file):
    return ":".join(dynamic(file, "RPATH|RUNPATH"))


def dynamic_symbols(file):
    return {line.split()[-1] for line in run("nm", "-D", file).stdout.splitlines()}


def compute(library, preload="", env=None):
    """Load a library through ctypes in a new process, and call its `wrong_numbers`."""
    host = (sys.executable, "-S", PROJECTS / "host.py", library, preload)
    return json.loads(
        run(*host, env={"OMP_NUM_THREADS": 2, "MKL_NUM_THREADS": 2} | (env or {})).stdout
    )


class Build:
    """One build folder. Profile keys are written `cuda_version="12.4"` for `cuda.version`."""

    def __init__(self, folder, project, cmake=None, generator="Ninja", env=None):
        self.source = PROJECTS / project
        self.cmake = cmake or program("cmake")
        self.generator = generator
        self.env = env
        self.flags = folder / "flags.cmake"
        self.profile = folder / "profile.toml"
        self.tree = folder / "build"
        self.prefix = folder / "install"
        folder.mkdir(exist_ok=True)

    def gen(self, profile=None, **keys):
        overrides = {
            key.replace("_", ".", 1): str(value) if isinstance(value, Path) else value
            for key, value in keys.items()
        }
        loaded = load_profile(profile, overrides)
        self.flags.write_text(generate(loaded))
        self.profile.write_text(generate(loaded, "toml"))
        return self

    def configure(self, *options, flags=True, check=True):
        """With `flags`, the generated file is passed by -C."""
        program("ninja" if self.generator == "Ninja" else "make")
        if re.search(r"\b(CXX|CUDA)\b", (self.source / "CMakeLists.txt").read_text()):
            program("g++")
        return run(
            *(self.cmake, "-S", self.source, "-B", self.tree, "-G", self.generator),
            *(("-C", self.flags) if flags else ()),
            f"-DCMAKE_INSTALL_PREFIX={self.prefix}",
            "-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON",
            *options,
            env=self.env,
            check=check,
        )

    def build(self, *options, check=True):
        return run(self.cmake, "--build", self.tree, *options, env=self.env, check=check)

    def install(self, *options, flags=True):
        """Configure, build and install; the installed lib folder."""
        self.configure(*options, flags=flags)
        self.build("--target", "install")
        return self.prefix / "lib"

    def cached(self, name):
        entry = re.search(rf"^{name}:\w+=(.*)", (self.tree / "CMakeCache.txt").read_text(), re.M)
        return entry and entry[1]

    def errors(self, *paths):
        """The rules that `buildcfg verify` fails these paths on; by default, the install tree."""
        command = [BUILDCFG, "verify", "--profile", self.profile, "--format", "json"]
        done = subprocess.run([*command, *(paths or [self.prefix])], capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        errors = [f for f in json.loads(done.stdout)["findings"] if f["severity"] == "error"]
        print(*errors, sep="\n")
        return {finding["rule"] for finding in errors}
