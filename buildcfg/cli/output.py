"""Messages on stderr, and results on stdout or in a file."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

import click

from buildcfg.errors import BuildcfgError
from buildcfg.report.text import printable


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def complain(message: str, fix: str = "", label: str = "error") -> None:
    colour = "red" if label == "error" else "yellow"
    label = click.style(f"{label}:", colour, bold=True) if wants_colour(sys.stderr) else f"{label}:"
    print(label, printable(message), file=sys.stderr)
    if fix:
        print("  fix:", printable(fix), file=sys.stderr)


def write_result(path: str, text: str, inputs: Iterable[str] = ()) -> None:
    """Write UTF-8 to a file that the user named, or to stdout for `-`.

    `inputs` are the files that the command read. None of them is ever replaced.
    """
    if not path.strip():
        raise BuildcfgError("the name of the file to write is empty")
    if reason := _reason_to_keep(path, inputs):
        raise BuildcfgError(f"{path} {reason}, so it was not replaced; name another file")
    # /dev/stdout may stand for a log that the shell opened for appending.
    if path in ("-", "/dev/stdout"):
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(path, text)


def _reason_to_keep(path: str, inputs: Iterable[str]) -> str | None:
    if path == "-" or not os.path.isfile(path):
        return None
    if any(os.path.exists(read) and os.path.samefile(path, read) for read in inputs):
        return "is an input of this command"
    if not os.access(path, os.W_OK):
        return "is read-only"
    # `doctor --save libfoo.so` is what a forgotten file name looks like.
    with open(path, "rb") as file:
        return "is a binary file" if b"\0" in file.read(4096) else None


def write_atomically(path: str, text: str) -> None:
    """Replace the file whole or not at all, through a link and keeping its permissions."""
    target = os.path.realpath(path)
    scratch = f"{target}.{os.getpid()}.tmp"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # Renaming over /dev/stdout or a FIFO would replace it.
            with open(path, "w", encoding="utf-8") as stream:
                stream.write(text)
            return
        with open(scratch, "x", encoding="utf-8") as file:
            file.write(text)
        if os.path.exists(target):
            os.chmod(scratch, os.stat(target).st_mode)
        os.replace(scratch, target)
    except OSError as error:
        raise BuildcfgError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if os.path.exists(scratch):
            os.unlink(scratch)
