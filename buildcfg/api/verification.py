"""`verify`."""

from buildcfg.api.artifacts import Paths, examine, read_options
from buildcfg.api.garbage import seldom_collecting
from buildcfg.elf.parallel import Progress
from buildcfg.findings import Verdict
from buildcfg.profile import Profile
from buildcfg.rules import Context, Stage, all_rules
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
    options = read_options(jobs, progress)._replace(
        cpu_level=bool(target.cpu), meanwhile=_import_the_rules
    )
    artifact = examine(paths, search, options, target, linker)

    from buildcfg.check.judge import judge
    from buildcfg.report.wording import as_verdict

    context = Context(artifact, target, profile, stage)
    return as_verdict(judge(context), context)


def _import_the_rules() -> None:
    """They take as long to import as a small wheel takes to read, so the reading starts first."""
    import buildcfg.check.judge
    import buildcfg.report.wording  # noqa: F401

    all_rules()
