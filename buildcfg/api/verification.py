"""`verify`."""

from dataclasses import replace

from buildcfg.api.artifacts import Paths, examine, read_options
from buildcfg.api.garbage import seldom_collecting
from buildcfg.check.judge import judge
from buildcfg.elf.parallel import Progress
from buildcfg.findings import Verdict
from buildcfg.profile import Profile
from buildcfg.report.wording import as_verdict
from buildcfg.rules import Context, Stage
from buildcfg.target import Target


@seldom_collecting()
def verify(
    paths: Paths,
    profile: Profile,
    *,
    search: Paths = (),
    stage: Stage = "installed",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """Hold files, folders and packages together against a profile."""
    linker = profile.linker
    if linker and linker.path:
        from buildcfg.target.linker import ask_linker

        linker = ask_linker(linker.path)
    target = Target.of(profile)
    options = replace(read_options(jobs, progress), cpu_level=bool(target.cpu))
    artifact = examine(paths, search, options, target, linker)
    context = Context(artifact, target, profile, stage)
    return as_verdict(judge(context), context)
