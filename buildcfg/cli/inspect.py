"""`buildcfg inspect`."""

import sys

import click

from buildcfg.api.inspection import inspect, profile_of
from buildcfg.cli.output import complain, wants_colour
from buildcfg.cli.reporting import format_option, jobs_option, progress_bar, search_option
from buildcfg.profile import to_toml
from buildcfg.report import inspection as report
from buildcfg.report.text import printable


@click.command("inspect")
@click.argument("paths", nargs=-1, required=True)
@search_option
@jobs_option
@format_option("text", "json", "toml")
def command(paths: tuple[str, ...], search: tuple[str, ...], jobs: int | None, form: str) -> None:
    """Say what an artifact requires, and what sets each floor.

    \b
    Examples:
      buildcfg inspect dist/*.whl
      buildcfg inspect --format toml last-release.whl > profile.toml
    """
    if form == "toml":
        with progress_bar() as advance:
            profile = profile_of(paths, search=search, jobs=jobs, progress=advance)
        click.echo(to_toml(profile), nl=False)
        return
    with progress_bar() as advance:
        needs = inspect(paths, search=search, jobs=jobs, progress=advance)
    for bad in needs.unreadable:
        complain(printable(f"{bad.path}: {bad.reason}"))
    if form == "json":
        click.echo(report.as_json(needs), nl=False)
    elif needs.files:
        click.echo(report.as_text(needs, wants_colour(sys.stdout)), nl=False)
    click.get_current_context().exit(2 if needs.unreadable else 0)
