"""What the commands that read artifacts share: options, progress and printing a verdict."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import click

from buildcfg.cli.output import complain, wants_colour
from buildcfg.elf.parallel import MAX_DEFAULT_JOBS
from buildcfg.findings import Verdict
from buildcfg.report import for_tools
from buildcfg.report.text import printable
from buildcfg.report.verdict import as_text

_STEPS = 1000
_QUIET_SECONDS = 0.7

search_option = click.option(
    "--search",
    multiple=True,
    metavar="DIR",
    help="Also look for dependencies in this folder or prefix. May be repeated.",
)
jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Read with N processes. Default: one for each core, up to {MAX_DEFAULT_JOBS}.",
)


def format_option(*formats: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "form", type=choice, default=formats[0], show_default=True)


def verdict_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameters `form`, `strict` and `whole`, which `finish` takes."""
    for option in (
        click.option(
            "--all", "whole", is_flag=True, help="List every repeat, note and rule not checked."
        ),
        click.option(
            "--strict", is_flag=True, help="Also fail on warnings and on undecided checks."
        ),
        format_option("text", "json", "junit", "github"),
    ):
        command = option(command)
    return command


def finish(
    verdict: Verdict, form: str, strict: bool, whole: bool, more: dict[str, object] | None = None
) -> NoReturn:
    """`more` adds fields to the JSON."""
    for bad in verdict.unreadable:
        complain(printable(f"{bad.path}: {bad.reason}"))
    if form == "text":
        text = as_text(verdict, strict, wants_colour(sys.stdout), whole)
    elif form == "json":
        text = for_tools.as_json(verdict, strict, more)
    elif form == "github":
        text = for_tools.as_github(verdict, strict)
    else:
        text = for_tools.as_junit(verdict, strict)
    click.echo(text, nl=False)
    click.get_current_context().exit(verdict.exit_status(strict))


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """A bar on a terminal's stderr, once the work has gone on long enough to want one."""
    show_at = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
    done = 0.0
    bar = None
    with ExitStack() as stack:

        def advance(fraction: float) -> None:
            nonlocal done, bar
            done += fraction
            if bar is None and time.monotonic() > show_at:
                bar = click.progressbar(length=_STEPS, label="Reading", file=sys.stderr)
                stack.enter_context(bar)
            if bar and (steps := min(round(done * _STEPS), _STEPS) - bar.pos) > 0:
                bar.update(steps)

        yield advance
