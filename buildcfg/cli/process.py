"""What only a process of our own needs: usable standard streams, and no traceback."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from buildcfg.cli.output import complain


class _Stderr(io.FileIO):
    """A message that cannot be written must not change the exit status."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(data)


@contextmanager
def whole_process() -> Iterator[None]:
    _prepare_streams()
    _keep_freed_memory()
    try:
        yield
    except MemoryError:
        complain("out of memory")
        sys.exit(2)
    except Exception as error:
        if os.environ.get("BUILDCFG_TRACEBACK"):
            raise
        # Python's own status would be 1, which says that errors were found.
        complain(
            f"internal error: {error!r}",
            fix="This is a bug in buildcfg. Set BUILDCFG_TRACEBACK=1, and report what it prints.",
        )
        sys.exit(2)
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # The write that failed has been reported. Python would try it again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _keep_freed_memory() -> None:
    """glibc gives each freed chunk of a file back to the kernel, and gets new pages for the next.

    Freeing one larger block raises its thresholds for that; see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(2 << 20)


def _prepare_streams() -> None:
    # The next file opened would take a closed stream's number. Reading a closed stdin or writing
    # a closed stdout still fails, as each gets a file that is open the other way.
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY))
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stderr = io.BufferedWriter(_Stderr(2, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(
        stderr, sys.stdout.encoding, "backslashreplace", line_buffering=True
    )
