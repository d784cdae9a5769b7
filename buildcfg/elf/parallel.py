"""Reading many files, on more than one core where that pays."""

import os
import pickle
import signal
from collections.abc import Callable, Sequence
from glob import glob
from typing import NamedTuple, TypeVar

from buildcfg.elf.blob import Corrupt
from buildcfg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float], None]
"""Told each further fraction of the work as it is done."""


class ReadOptions(NamedTuple):
    jobs: int | None = None
    progress: Progress = lambda _: None
    cpu_level: bool = False


# Opening a file costs about as much as reading this many bytes.
_COST_OF_A_FILE = 10_000
_WORTH_A_SECOND_CORE = 8 << 20


def read_all(
    read: Callable[[Item], Result], items: Sequence[Item], sizes: Sequence[int], progress: Progress
) -> list[Result | Corrupt]:
    """Each item's result, or the Corrupt that reading it raised, in order."""
    costs = [size + _COST_OF_A_FILE for size in sizes]

    def read_share(share: Sequence[int], report: Progress) -> dict[int, Result | Corrupt]:
        results: dict[int, Result | Corrupt] = {}
        total = sum(costs[index] for index in share)
        for index in share:
            try:
                results[index] = read(items[index])
            except Corrupt as error:
                results[index] = Corrupt(str(error))
            report(costs[index] / total)
        return results

    shares: tuple[list[int], list[int]] = ([], [])
    loads = [0, 0]
    for index in sorted(range(len(items)), key=costs.__getitem__, reverse=True):
        lighter = loads[1] < loads[0]
        shares[lighter].append(index)
        loads[lighter] += costs[index]
    if min(loads) < _WORTH_A_SECOND_CORE:
        return list(read_share(range(len(items)), progress).values())
    here, there = in_two_processes(
        lambda: read_share(shares[0], progress), lambda: read_share(shares[1], lambda _: None)
    )
    return [result for _, result in sorted((here | there).items())]


def in_two_processes(
    first: Callable[[], Result], second: Callable[[], Result]
) -> tuple[Result, Result]:
    """Both results, the second from a forked copy of this process.

    A fork shares the open files and the seed of `hash`, and starts far sooner than a pool does.
    """
    # Another thread, also one of a C library, might hold a lock that the copy then waits for.
    if len(os.sched_getaffinity(0)) < 2 or len(glob("/proc/self/task/*")) != 1:
        return first(), second()
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                try:
                    pickle.dump(second(), pipe)
                except Exception as error:
                    pickle.dump(error, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            here = first()
            try:
                there = pickle.load(pipe)
            except (EOFError, pickle.UnpicklingError) as error:
                raise InputError("a reading process was killed; is memory short?") from error
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(there, Exception):
        raise there
    return here, there
