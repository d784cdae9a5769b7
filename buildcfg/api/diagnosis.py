"""`doctor`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from buildcfg.api.artifacts import PathLike, Paths, path_list, read_options
from buildcfg.api.garbage import seldom_collecting
from buildcfg.api.systems import read_system
from buildcfg.check.judge import judge
from buildcfg.elf.parallel import Progress
from buildcfg.elf.records import Binary
from buildcfg.errors import InputError
from buildcfg.facts.drivers import DriverRange
from buildcfg.findings import Verdict
from buildcfg.needs.artifact import Artifact
from buildcfg.needs.host import Host
from buildcfg.profile import Profile, Waiver
from buildcfg.report.wording import as_verdict
from buildcfg.rules import Context
from buildcfg.sources.inputs import Inputs
from buildcfg.target import SAVED_HOST
from buildcfg.target.disk import Disk

_ANY_BUILD = Waiver("feature-missing", "*", "This records a machine, which runs CPU builds too.")


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    host: Host

    def profile(self) -> Profile:
        """The machine as a profile for `verify`. What no file shows stays unset."""
        host, machine = self.host, self.host.machine
        # cuda-compat belongs to one image, and does nothing for NVML.
        drivers = (
            DriverRange.parse(f"=={machine.module}") if machine.module else host.target.drivers
        )
        saved = host.target._replace(drivers=drivers).as_profile()
        has_none = machine.lacks_module and host.lacks_driver
        boards = dict.fromkeys(board.name for board in machine.boards)
        parts = [SAVED_HOST, machine.system, *boards]
        return replace(
            saved,
            description="; ".join(filter(str.isprintable, filter(None, parts))),
            driverless=True if has_none else None,
            waivers=(_ANY_BUILD,) if saved.gpus else (),
        )


@seldom_collecting()
def doctor(
    paths: Paths = (),
    profile: Profile | None = None,
    *,
    root: PathLike = "/",
    variables: Mapping[str, str] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Check a machine for the paths, the profile or, with neither, for CUDA and NVML.

    `variables` stand in for this process's environment.
    """
    profile = profile or Profile()
    names, options = path_list(paths), read_options(jobs, progress)
    variables = os.environ if variables is None else variables
    machine, inputs = read_system(names, os.fspath(root), variables, profile, options)
    if names:
        inputs = _loadable(inputs, Disk(machine.root))
    artifact = Artifact(inputs, machine.environment, machine.root)
    host = Host(machine, artifact, profile)
    # Where no path could be read, nothing shows what the machine should have.
    judged = host if artifact.given or not names else None
    context = Context(artifact, host.target, profile, "running", judged)
    return Diagnosis(as_verdict(judge(context), context), host)


def _loadable(inputs: Inputs, disk: Disk) -> Inputs:
    """Without what only a linker reads, and what an image's links reach outside it."""

    def loads(binary: Binary) -> bool:
        return binary.kind not in ("object", "archive")

    files = [f for f in inputs.files if loads(f.binary) and not disk.is_left_by(f.path)]
    packages = [
        replace(package, files={k: v for k, v in package.files.items() if loads(v[1])})
        for package in inputs.packages
    ]
    if not (files or inputs.unreadable or any(package.files for package in packages)):
        raise InputError("nothing to load: no program or shared library is among the paths")
    return replace(inputs, files=files, packages=packages)
