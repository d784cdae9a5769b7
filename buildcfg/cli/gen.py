"""`buildcfg gen`."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from buildcfg.api.generation import FORMATS, generate_with_warnings
from buildcfg.cli.options import profile_options
from buildcfg.cli.output import complain, write_result
from buildcfg.emit.cmake import failing_cmake
from buildcfg.errors import BuildcfgError, InputError
from buildcfg.findings import Refusal
from buildcfg.profile import Profile


class _Gen(click.Command):
    """If it fails with its output sent to a file, it leaves one that stops CMake."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failure_as_cmake(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failure_as_cmake(ctx):
            return super().invoke(ctx)


@contextmanager
def _failure_as_cmake(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except (BuildcfgError, Refusal, click.UsageError) as error:
        reasons = [str(error)]
        if isinstance(error, Refusal):
            reasons = [f"[{each.rule}] {each.message}. {each.fix}" for each in error.findings]
        elif isinstance(error, click.UsageError):
            reasons = [error.format_message()]
        options = ctx.params
        to_stdout = options.get("output") in (None, "-", "/dev/stdout") and not options.get("check")
        with suppress(OSError):
            if to_stdout and options.get("format_name", "cmake") == "cmake" and _is_new_file():
                click.echo(failing_cmake(reasons).encode(errors="replace"), nl=False)
        raise


def _is_new_file() -> bool:
    """Whether stdout is as `> flags.cmake` leaves it."""
    status = os.fstat(sys.stdout.fileno())
    return stat.S_ISREG(status.st_mode) and not status.st_size


@click.command("gen", cls=_Gen)
@profile_options
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    default="cmake",
    show_default=True,
    help="env is shell exports, container an env file, toml the resolved profile.",
)
@click.option("-o", "--output", metavar="FILE", help="Write this file, whole or not at all.")
@click.option("--check", metavar="FILE", help="Write nothing; exit 1 if this file is stale.")
def command(profile: Profile, format_name: str, output: str | None, check: str | None) -> None:
    """Turn a profile into build settings.

    \b
    Examples:
      buildcfg gen --profile cu112-driver450 > flags.cmake
      cmake -C flags.cmake -S . -B build
      buildcfg gen --cuda 12.4 --driver 535 --gpus A100,H100 --nvml auto -o flags.cmake
      buildcfg gen --profile profile.toml --check flags.cmake
    """
    if output is not None and check is not None:
        raise click.UsageError("--check writes nothing, so it cannot go with --output")
    text, warnings = generate_with_warnings(profile, format_name)
    for warning in warnings:
        complain(warning, label="warning")
    if check is None:
        write_result("-" if output is None else output, text, profile.files)
    elif not _holds(check, text.encode()):
        complain(f"{check} is stale", fix="Run the same command with --output instead of --check.")
        sys.exit(1)


def _holds(path: str, content: bytes) -> bool:
    try:
        # Opening a FIFO that nothing writes to would wait for ever.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as file:
            os.set_blocking(file.fileno(), True)
            held = file.read(2 * len(content) + 1)
            if not held and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                raise InputError(f"cannot read {path}: it is a pipe that nothing writes to")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    # A checkout may have turned each newline into CRLF.
    return held.replace(b"\r\n", b"\n") == content
