"""`buildcfg matrix`."""

import os
import re
import sys

import click

from buildcfg.api.placement import matrix
from buildcfg.cli.output import complain, wants_colour
from buildcfg.cli.reporting import format_option, jobs_option, progress_bar, search_option
from buildcfg.report import matrix as report


@click.command("matrix")
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "--on",
    "machines",
    multiple=True,
    required=True,
    metavar="MACHINE",
    help="GPU@DRIVER, a shipped profile, a profile file or a saved host. May be repeated.",
)
@search_option
@jobs_option
@format_option("text", "json", "markdown")
def command(
    paths: tuple[str, ...],
    machines: tuple[str, ...],
    search: tuple[str, ...],
    jobs: int | None,
    form: str,
) -> None:
    """Say what runs where, and which packages block the rest.

    PATHS are environments, images or packages, and each is judged alone. Exits 1 if any of them
    fails on any machine.

    \b
    Examples:
      buildcfg matrix envs/train envs/serve --on A100@535 --on B200@580
      buildcfg matrix model.sif --on a100.toml --format markdown
    """
    # `--on A B` would otherwise look for a folder called B.
    for path in paths:
        if re.fullmatch(r"[\w .]+@\d[\d.]*", path) and not os.path.exists(path):
            raise click.UsageError(f"give each machine its own option, as in --on {path}")
    with progress_bar() as advance:
        cells = matrix(paths, machines, search=search, jobs=jobs, progress=advance)
    unreadable = dict.fromkeys(bad for cell in cells for bad in cell.verdict.unreadable)
    for bad in unreadable:
        complain(f"{bad.path}: {bad.reason}")
    if form == "text":
        click.echo(report.as_text(cells, wants_colour(sys.stdout)), nl=False)
    else:
        click.echo((report.as_json if form == "json" else report.as_markdown)(cells), nl=False)
    has_failed = any(cell.runs is False for cell in cells)
    click.get_current_context().exit(2 if unreadable else int(has_failed))
