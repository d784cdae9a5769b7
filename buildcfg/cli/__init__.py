"""The command line: one module for each command, imported only when it runs."""

# ruff: noqa: E402
import gc

# What the imports make and the records of a large prefix live to the end, so collect rarely.
gc.set_threshold(50_000)

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from buildcfg import __version__
from buildcfg.cli.output import complain
from buildcfg.cli.process import whole_process
from buildcfg.errors import BuildcfgError, ProfileError
from buildcfg.findings import Refusal
from buildcfg.report.text import printable

# Each is a module here, which has a click command called `command`.
_COMMANDS = (
    "gen",
    "run",
    "verify",
    "inspect",
    "diff",
    "doctor",
    "matrix",
    "explain",
    "profiles",
    "verify-link-lines",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"buildcfg.cli.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        # Collecting what the imports made, now and at exit, would take an eighth of a short run.
        gc.freeze()
        atexit.register(gc.freeze)
        return command

    def __call__(self, *arguments: Any, **options: Any) -> None:
        with whole_process():
            self.main(*arguments, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # --help and --version print from here.
        with _failures_as_exit_status(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _failures_as_exit_status(ctx):
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()


@contextmanager
def _failures_as_exit_status(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        raise click.UsageError(printable(error.format_message()), error.ctx) from error
    except Refusal as refusal:
        for finding in refusal.findings:
            complain(f"[{finding.rule}] {finding.message}", fix=finding.fix)
        ctx.exit(1)
    except ProfileError as error:
        for problem in error.problems:
            complain(problem)
        ctx.exit(2)
    except BuildcfgError as error:
        complain(str(error))
        ctx.exit(2)
    except KeyboardInterrupt:
        ctx.exit(130)
    except BrokenPipeError:
        ctx.exit(141)
    except OSError as error:
        complain(_cause(error))
        ctx.exit(2)


def _cause(error: OSError) -> str:
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the working folder has been deleted"
    return ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="buildcfg", message="%(prog)s %(version)s")
def main() -> None:
    """Build CUDA, BLAS and OpenMP code for the machines it must run on, and verify that it will.

    \b
    Examples:
      buildcfg gen --profile cu112-driver450 > flags.cmake
      buildcfg verify --profile cu112-driver450 install/
      buildcfg run --profile cu112-driver450 -- make
      buildcfg inspect dist/*.whl
      buildcfg doctor
      buildcfg matrix .venv --on A100@535 --on V100@470

    Exit status: 0 no errors, 1 errors found or profile refused, 2 could not do the job.
    """
