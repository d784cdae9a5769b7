"""`buildcfg doctor`."""

import sys

import click

from buildcfg.api.diagnosis import Diagnosis, doctor
from buildcfg.cli.options import profile_options
from buildcfg.cli.output import complain, wants_colour, write_result
from buildcfg.cli.reporting import finish, jobs_option, progress_bar, verdict_options
from buildcfg.profile import Profile, to_toml
from buildcfg.report import machine as report


@click.command("doctor")
@click.argument("paths", nargs=-1)
@click.option("--root", default="/", metavar="DIR", help="Look at this unpacked image instead.")
@click.option("--save", metavar="FILE", help="Record the machine as a profile for verify.")
@jobs_option
@verdict_options
@profile_options
def command(
    paths: tuple[str, ...],
    root: str,
    save: str | None,
    profile: Profile,
    jobs: int | None,
    form: str,
    strict: bool,
    whole: bool,
) -> None:
    """Check this machine or container: will it load and run here?

    It is checked for PATHS, for the profile or, with neither, for CUDA and NVML. Run it in the
    job and container that fail. Nothing is loaded or run.

    \b
    Examples:
      buildcfg doctor
      buildcfg doctor $CONDA_PREFIX/lib/python3.12/site-packages/nvidia/dali
      buildcfg doctor --features video
      buildcfg doctor --root ~/.local/share/enroot/pytorch /opt/app
      buildcfg doctor --save a100.toml
    """
    with progress_bar() as advance:
        diagnosis = doctor(paths, profile, root=root, jobs=jobs, progress=advance)
    if save is not None:
        _save(diagnosis, save, [*profile.files, *paths])
    if form == "text":
        click.echo(report.as_text(diagnosis.host, wants_colour(sys.stdout), whole), nl=False)
    machine = report.as_data(diagnosis.host) if form == "json" else None
    finish(diagnosis.verdict, form, strict, whole, {"machine": machine})


def _save(diagnosis: Diagnosis, path: str, inputs: list[str]) -> None:
    saved = diagnosis.profile()
    write_result(path, to_toml(saved), inputs)
    keys = {"cuda.driver": saved.driver, "cuda.gpus": saved.gpus} if not saved.driverless else {}
    if unset := [key for key, value in (keys | {"system.glibc": saved.glibc}).items() if not value]:
        message = f"{path} leaves out {' and '.join(unset)}, which no file here shows"
        complain(message, "Add what you know, or verify will not check it.", "warning")
