"""`matrix`: what runs where."""

import os
import re

from buildcfg.api.artifacts import Paths, examine, path_list, read_options
from buildcfg.api.garbage import seldom_collecting
from buildcfg.api.profiles import load_profile
from buildcfg.check.judge import judge
from buildcfg.elf.parallel import Progress
from buildcfg.errors import InputError, ProfileError
from buildcfg.findings import SKIPPED_INPUT, Cell, Verdict
from buildcfg.needs.artifact import Artifact
from buildcfg.profile import Profile
from buildcfg.report.wording import as_verdict
from buildcfg.rules import Context, Fact
from buildcfg.target import Target


@seldom_collecting()
def matrix(
    paths: Paths,
    machines: Paths,
    *,
    search: Paths = (),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Cell]:
    """Each path on each machine, path by path. A machine is a shipped profile, a profile file, a
    saved host, or `GPU@DRIVER`."""
    names = path_list(paths)
    targets = [(name, *_machine(name)) for name in path_list(machines)]
    if not (names and targets):
        raise InputError("a matrix needs at least one path and one machine")
    share = (lambda done: progress(done / len(names))) if progress else None
    has_cpu = any(target.cpu for _, target, _ in targets)
    options = read_options(jobs, share)._replace(cpu_level=has_cpu)
    cells = []
    for path in names:
        artifact = examine(path, search, options, Target())
        if not artifact.given:
            raise InputError("; ".join(f"{bad.path}: {bad.reason}" for bad in artifact.unreadable))
        known: dict[str, list[Fact]] = {}
        for name, target, waivers in targets:
            context = Context(artifact, _seen_from(artifact, target), waivers, "running")
            judgement = judge(context, known)
            errors = [fact for fact in judgement.facts if fact.outcome == "error"]
            verdict = as_verdict(judgement, context)
            cells.append(
                Cell(path, name, verdict, _packages(errors, artifact), _runs(verdict, artifact))
            )
    return cells


def _runs(verdict: Verdict, artifact: Artifact) -> bool | None:
    if verdict.errors:
        return False
    open_rules = {entry.rule for entry in verdict.not_checked}
    # Installed software carries archives and stale links that none of its programs loads.
    if artifact.is_on_a_system or any(file.owner and not file.package for file in artifact.given):
        open_rules.discard(SKIPPED_INPUT)
    return None if open_rules or verdict.unreadable else True


def _machine(name: str) -> tuple[Target, Profile]:
    """The target, and a profile that holds only the waivers that came with it."""
    gpus, at, driver = name.rpartition("@")
    if not at or os.path.exists(name):
        profile = load_profile(name)
        target = Target.of(profile)
        if profile.cuda == "none":
            target = target._replace(driverless=True)
        return target, Profile(waivers=profile.waivers)
    if not gpus.strip() or not re.fullmatch(r"\s*[rR]?\d[\d.]*\s*", driver):
        raise ProfileError(
            f"--on {name}: write a GPU and a driver, as in A100@535 or H100@580.65.06"
        )
    profile = load_profile(None, {"cuda.gpus": gpus, "cuda.driver": f"=={driver.strip()}"})
    return Target.of(profile)._replace(is_one_machine=True), Profile()


def _seen_from(artifact: Artifact, target: Target) -> Target:
    """An image brings its own system libraries to every machine."""
    if not artifact.tree.root:
        return target
    glibc = artifact.loader.environment.systems.glibc
    return target._replace(glibc=glibc, glibcxx=None, is_one_machine=True)


def _packages(errors: list[Fact], artifact: Artifact) -> tuple[str, ...]:
    """Those that bring the others come first, since the user installed those."""
    owners = dict.fromkeys(owner for fact in errors if (owner := fact.file and fact.file.owner))
    brought = {fact.owner.name: 0 for fact in errors if fact.owner}
    for owner in owners:
        brought[owner.name] = len(owners.keys() & artifact.python.required_by(owner))
    return tuple(sorted(brought, key=lambda name: -brought[name]))
