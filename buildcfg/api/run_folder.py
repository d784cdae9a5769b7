"""The folder in which `run` keeps the guard, and what the guard records, from run to run."""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from buildcfg.api.generation import generate
from buildcfg.api.profiles import load_profile
from buildcfg.emit.quoting import check_cmake_path
from buildcfg.errors import BuildcfgError
from buildcfg.profile import Profile, to_dict, to_toml

_MARKER = ".buildcfg-run"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def guard(self) -> Path:
        """What flags.cmake makes: the guard, its shims and the link folder."""
        return self.path / "guard"

    @property
    def record(self) -> Path:
        """Where the guard notes what it linked, changed and stopped."""
        return self.path / "record"

    @property
    def flags(self) -> Path:
        return self.path / "flags.cmake"

    @property
    def profile(self) -> Profile | None:
        """The one that the folder was made for."""
        stored = self.path / "profile.toml"
        return load_profile(stored) if stored.exists() and (self.path / _MARKER).exists() else None

    def found(self) -> dict[str, str]:
        """Where flags.cmake found the toolkit, the BLAS and the OpenMP runtime."""
        assignments = shlex.split(os.fsdecode((self.guard / "found.sh").read_bytes()), True)
        return dict(assignment.split("=", 1) for assignment in assignments)

    def prepare(self, profile: Profile, environment: Mapping[str, str]) -> None:
        """Make the folder, or see that it still suits."""
        check_cmake_path("the folder", str(self.path))
        self.path.mkdir(parents=True, exist_ok=True)
        marker = self.path / _MARKER
        if any(self.path.iterdir()) and not marker.exists():
            raise BuildcfgError(
                f"{self.path} holds files that buildcfg run did not make. "
                "Give --dir a new or empty folder."
            )
        with marker.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._refuse_another(profile)
            write_if_changed(self.path / ".gitignore", "*\n")
            self._make_guard(profile, environment)
            write_if_changed(self.flags, generate(profile))
            write_if_changed(self.path / "profile.toml", to_toml(profile))
            for name in ("changes", "used"):
                (self.record / name).mkdir(parents=True, exist_ok=True)

    def _refuse_another(self, profile: Profile) -> None:
        if (stored := self.profile) is None:
            return
        then, now = _keys(stored), _keys(profile)
        differences = [
            f"{key} was {then.get(key, 'unset')} and is now {now.get(key, 'unset')}"
            for key in then | now
            if then.get(key) != now.get(key)
        ]
        if differences:
            raise BuildcfgError(
                f"{self.path} was made for another profile: {'; '.join(differences)}. A build "
                "would keep the objects that it compiled under that one. Clean the build and "
                "delete the folder, or give a new build its own folder with --dir."
            )

    def _make_guard(self, profile: Profile, environment: Mapping[str, str]) -> None:
        stamp = self.guard / "made-from.json"
        before = json.loads(stamp.read_text()) if stamp.exists() else {}
        # An empty project has none of a real one's switches.
        flags = generate(replace(profile, project=None))
        # A Makefile remembers the compiler that its configure script was given, so this does too.
        compiler = environment.get("CC") or before.get("compiler", "")
        wanted = {"folder": str(self.path), "compiler": compiler, "flags": flags}
        if wanted == before:
            return
        if self.guard.exists():
            shutil.rmtree(self.guard)
        project = self.guard / "empty-project"
        write_if_changed(project / "flags.cmake", flags)
        write_if_changed(
            project / "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(empty C)\n",
        )
        _configure(project, self.guard, {**environment, "CC": compiler})
        stamp.write_text(json.dumps(wanted))


def write_if_changed(path: Path, text: str, mode: int = 0o644) -> None:
    """An unchanged file keeps its time, so that no build tool redoes work for it."""
    content = os.fsencode(text)
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f"{path.name}.{os.getpid()}")
        scratch.write_bytes(content)
        scratch.chmod(mode)
        scratch.replace(path)


def _keys(profile: Profile) -> dict[str, object]:
    """The keys that bear on a build. A waiver may be added without starting again."""
    keys: dict[str, object] = {}
    for name, value in to_dict(replace(profile, description=None, waivers=())).items():
        table = value if isinstance(value, dict) else {"": value}
        for key, entry in table.items():
            keys[f"{name}.{key}".rstrip(".")] = ",".join(entry) if type(entry) is list else entry
    return keys


def _configure(project: Path, folder: Path, environment: Mapping[str, str]) -> None:
    # `pip install cmake` puts it beside this interpreter, which need not be on PATH.
    cmake = shutil.which("cmake") or shutil.which("cmake", path=os.path.dirname(sys.executable))
    if cmake is None:
        raise BuildcfgError(
            "run needs CMake 3.16 or later to find the toolkit and the BLAS, whatever builds "
            "your project. Install it, as with `pip install cmake`."
        )
    generator = "Unix Makefiles" if shutil.which("make") else "Ninja"
    options = ["-C", str(project / "flags.cmake"), f"-DBUILDCFG_FOLDER={folder}", "-G", generator]
    if toolchain := environment.get("CMAKE_TOOLCHAIN_FILE"):
        options.append(f"-DCMAKE_TOOLCHAIN_FILE={os.path.abspath(toolchain)}")
    done = subprocess.run(
        [cmake, *options, "-S", str(project), "-B", str(project / "build")],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        raise BuildcfgError(f"cannot prepare the build: {_first_error(done.stderr)}")


def _first_error(log: str) -> str:
    """The text of CMake's first error, which it indents and wraps."""
    lines = log.partition("CMake Error")[2].partition("Call Stack")[0].splitlines()
    text = " ".join(word for line in lines if line.startswith("  ") for word in line.split())
    return text.removeprefix("buildcfg: ") or log.strip()
