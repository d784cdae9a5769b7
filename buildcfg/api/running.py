"""`run`: any build command under the guard, and then `verify` of what it linked."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from buildcfg.api.artifacts import Paths
from buildcfg.api.child import run_child
from buildcfg.api.planning import accepted_plan, warning_lines
from buildcfg.api.run_environment import build_environment
from buildcfg.api.run_folder import RunFolder
from buildcfg.errors import BuildcfgError
from buildcfg.findings import Verdict
from buildcfg.plan import Plan
from buildcfg.profile import Profile

# Build systems leave the programs of their own checks in these folders.
_SCRATCH_FOLDERS = {"CMakeFiles", "meson-private"}


class Stop(NamedTuple):
    cause: str
    fix: str


@dataclass(frozen=True)
class RunResult:
    command_status: int
    changes: tuple[str, ...]
    """What the guard changed for the first time."""
    stops: tuple[Stop, ...]
    """The commands that it stopped. A configure script may have gone on without them."""
    verdict: Verdict | None
    """None if the command failed, or no linked file is on disk."""

    def exit_status(self, strict: bool = False) -> int:
        return self.verdict.exit_status(strict) if self.verdict else self.command_status


def run(
    command: Sequence[str],
    profile: Profile | None = None,
    *,
    folder: str | os.PathLike[str] = ".buildcfg",
    search: Paths = (),
    warn: Callable[[str], None] = lambda _message: None,
) -> RunResult:
    """Run a build command under a profile. With none, the folder's own profile applies."""
    if not command:
        raise BuildcfgError("no command to run")
    place = RunFolder(Path(folder).absolute())
    profile = profile or place.profile or Profile()
    plan = accepted_plan(profile)
    for line in warning_lines(plan):
        warn(line)
    place.prepare(profile, os.environ | _compiler_in(command))
    environment = build_environment(plan, place, os.environ)

    record = place.record
    old_changes = set((record / "changes").iterdir())
    old_stops, old_links = len(_lines(record / "stops")), len(_lines(record / "linked"))
    old_wheels = _wheels(command)
    status = run_child(command, environment)
    changes = sorted(set((record / "changes").iterdir()) - old_changes)

    verdict = None
    if status == 0:
        # Earlier runs count too: make does not link a bad file again, and that is no pass.
        links = _lines(record / "linked")
        linked, new = _outputs(links), _outputs(links[old_links:])
        wheels = [wheel for wheel, _ in _wheels(command) - old_wheels]
        files = _left_on_disk(linked, new, wheels, warn)
        verdict = _verify(files, profile, search) if files else None
        if verdict and new:
            for promise in _unused(plan, record):
                warn(promise)
    return RunResult(
        status,
        tuple(line for change in changes for line in _lines(change)),
        _stops(_lines(record / "stops")[old_stops:]),
        verdict,
    )


def _compiler_in(command: Sequence[str]) -> dict[str, str]:
    """Make and configure scripts also take CC=... as an argument."""
    return dict(word.split("=", 1) for word in command if word.startswith("CC="))


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines() if path.exists() else []


def _stops(lines: list[str]) -> tuple[Stop, ...]:
    stops = re.findall(r"^buildcfg: error: (.*)\n  fix: (.*)", "\n".join(lines), re.MULTILINE)
    return tuple(Stop(*stop) for stop in dict.fromkeys(stops))


def _outputs(lines: list[str]) -> list[Path]:
    paths = dict.fromkeys(map(Path, lines))
    return [path for path in paths if not _SCRATCH_FOLDERS & set(path.parts)]


def _left_on_disk(
    linked: list[Path], new: list[Path], wheels: list[Path], warn: Callable[[str], None]
) -> list[Path]:
    files = [path for path in linked if path.is_file() and path.stat().st_size]
    # pip builds in a temporary folder, and leaves its modules only in a wheel or installed.
    modules = {path.name for path in new if path not in files and _is_module(path)}
    for wheel in sorted(filter(zipfile.is_zipfile, wheels)):
        with zipfile.ZipFile(wheel) as archive:
            if packed := modules & {Path(name).name for name in archive.namelist()}:
                files.append(wheel)
                modules -= packed
    if modules:
        warn(
            f"not verified, since the build moved or deleted them: {', '.join(sorted(modules))}. "
            "Run buildcfg verify on what it installed or packaged."
        )
    return files


def _verify(files: list[Path], profile: Profile, search: Paths) -> Verdict:
    from buildcfg.api.verification import verify

    here = Path.cwd()
    paths = [path.relative_to(here) if path.is_relative_to(here) else path for path in files]
    return verify(paths, profile, search=search, stage="build-tree")


def _is_module(path: Path) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", path.name)) and "conftest" not in path.name


def _wheels(command: Sequence[str]) -> set[tuple[Path, float]]:
    """Those in the usual places and in the folders that the command names, with their times."""
    folders = [".", "dist", *(word.rpartition("=")[2] for word in command[1:])]
    folders += [os.path.join(folder, "dist") for folder in folders]
    return {
        (wheel, wheel.lstat().st_mtime)
        for folder in filter(os.path.isdir, folders)
        for wheel in Path(folder).absolute().glob("*.whl")
    }


def _unused(plan: Plan, record: Path) -> Iterator[str]:
    advice = "If the project has a switch for it, turn that on."
    if plan.decisions.gpus.value and not (record / "used/gpu").exists():
        yield f"the profile promises GPUs, but no GPU code has been compiled. {advice}"
    if plan.decisions.links_blas and not (record / "used/blas").exists():
        yield f"the profile promises a BLAS, but nothing has linked one. {advice}"
