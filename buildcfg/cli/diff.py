"""`buildcfg diff`."""

import sys

import click

from buildcfg.api.inspection import diff
from buildcfg.cli.output import wants_colour
from buildcfg.cli.reporting import format_option, jobs_option, progress_bar, search_option
from buildcfg.needs.changes import runs_in_fewer_places
from buildcfg.report import changes as report


@click.command("diff")
@click.argument("old")
@click.argument("new")
@search_option
@jobs_option
@format_option("text", "json")
def command(old: str, new: str, search: tuple[str, ...], jobs: int | None, form: str) -> None:
    """Say what a release gained and lost. Exits 1 if NEW runs in fewer places.

    \b
    Example:
      buildcfg diff released/pkg-1.0-*.whl dist/pkg-1.1-*.whl
    """
    with progress_bar() as advance:
        changes = diff(old, new, search=search, jobs=jobs, progress=advance)
    colour = wants_colour(sys.stdout)
    click.echo(
        report.as_json(changes) if form == "json" else report.as_text(changes, colour), nl=False
    )
    click.get_current_context().exit(int(runs_in_fewer_places(changes)))
