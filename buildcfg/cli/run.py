"""`buildcfg run`."""

import sys

import click

from buildcfg.api.child import CannotStart
from buildcfg.api.running import run
from buildcfg.cli.options import profile_options
from buildcfg.cli.output import complain, wants_colour
from buildcfg.cli.reporting import search_option
from buildcfg.profile import Profile
from buildcfg.report.verdict import as_text


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@profile_options
@click.option(
    "--dir",
    "folder",
    default=".buildcfg",
    show_default=True,
    metavar="DIR",
    help="Keep the guard in this folder, for later runs of the same build.",
)
@search_option
@click.option("--strict", is_flag=True, help="Also fail on warnings and on undecided checks.")
def command(
    words: tuple[str, ...], profile: Profile, folder: str, search: tuple[str, ...], strict: bool
) -> None:
    """Run any build under a profile, and verify what it links.

    Every compile and link that COMMAND starts obeys the profile or stops. With no profile
    options, the profile of the earlier runs in the same folder applies. The exit status is the
    command's, or 1 if it succeeds and a file that it linked breaks the profile.

    \b
    Examples:
      buildcfg run --cuda 12.4 --driver 525 --gpus A100,H100 -- make -j8
      buildcfg run --profile cpu-mkl -- ./configure
      buildcfg run -- make install
      buildcfg run --profile profile.toml -- pip wheel --no-deps .
    """
    try:
        result = run(
            words,
            None if profile == Profile() else profile,
            folder=folder,
            search=search,
            warn=lambda message: complain(message, label="warning"),
        )
    except CannotStart as error:
        complain(str(error))
        sys.exit(error.status)
    # Standard output is the command's alone.
    for change in result.changes:
        complain(change, label="buildcfg")
    for stop in result.stops:
        label = "error" if result.command_status else "warning"
        complain(f"the guard stopped a command: {stop.cause}", stop.fix, label)
    if result.verdict:
        for bad in result.verdict.unreadable:
            complain(f"{bad.path}: {bad.reason}")
        text = as_text(result.verdict, strict, wants_colour(sys.stderr), False)
        click.echo(text, nl=False, err=True)
    elif result.command_status == 0:
        complain("nothing was verified: no file linked under the profile is on disk", label="note")
    sys.exit(result.exit_status(strict))
