"""What one row of the benchmark is made of."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

BUILDCFG = Path(sys.executable).with_name("buildcfg")


class Case(NamedTuple):
    """Each shell line runs in a new, empty folder."""

    command: str
    """The shell line under test. It may exit with 0 or 1."""
    api_call: str = ""
    """The same work as a Python expression."""
    peer_name: str = ""
    peer: str = ""
    """The shell line to compare with."""
    target: float = 0
    """The peer should take at least this many times as long."""
    limit: float = 0
    """Instead of a target: the command should take at most this many times as long as the peer."""
    allowance_ms: float = 0
    """Instead of a target: the most milliseconds that each of `repeats` may add to the peer's."""
    repeats: int = 1
    peer_api_call: str = ""
    """Instead of `peer`: an expression to compare `api_call` with."""
    floor_name: str = ""
    floor: str = ""
    """A shell line that does only the part of the work that no tuning can remove."""
    reading: str = ""
    """A shell line in which buildcfg starts and reads the input, and runs no loader or rule."""


def line(*words):
    return shlex.join(map(str, words))


def buildcfg(*arguments):
    return line(BUILDCFG, *arguments)


def floor(name, *arguments):
    """The line that runs one function of floors.py."""
    return line(sys.executable, Path(__file__).with_name("floors.py"), name, *arguments)


def reading(path):
    return floor("start_and_read", path)
