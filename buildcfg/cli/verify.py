"""`buildcfg verify`."""

import click

from buildcfg.api.verification import verify
from buildcfg.cli.options import profile_options
from buildcfg.cli.reporting import finish, jobs_option, progress_bar, search_option, verdict_options
from buildcfg.profile import Profile
from buildcfg.rules import Stage


@click.command("verify")
@click.argument("paths", nargs=-1, required=True)
@profile_options
@search_option
@click.option(
    "--build-tree",
    "stage",
    flag_value="build-tree",
    help="The files are freshly linked: skip unsafe-rpath and feature-missing.",
)
@click.option(
    "--link-inputs",
    "stage",
    flag_value="link-inputs",
    help="The files are about to be linked: run only linker-input and machine.",
)
@jobs_option
@verdict_options
def command(
    paths: tuple[str, ...],
    profile: Profile,
    search: tuple[str, ...],
    stage: Stage | None,
    jobs: int | None,
    form: str,
    strict: bool,
    whole: bool,
) -> None:
    """Check binaries and packages against a profile.

    PATHS are ELF files, objects, static archives, folders, wheels and conda packages. They are
    checked together, and none is loaded or run.

    \b
    Examples:
      buildcfg verify --profile cu124-driver550 dist/*.whl
      buildcfg verify --driver 470 --gpus V100,A100 --openmp gnu install/
      buildcfg verify --linker bfd@2.25 libnccl_static.a
    """
    with progress_bar() as advance:
        verdict = verify(
            paths, profile, search=search, stage=stage or "installed", jobs=jobs, progress=advance
        )
    finish(verdict, form, strict, whole)
