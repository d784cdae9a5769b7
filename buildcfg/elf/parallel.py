"""Reading as a list of tasks, which run on several cores where that pays."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from buildcfg.elf.blob import Corrupt

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float], None]
"""Told each further fraction of the work as it is done."""

# Each worker takes memory, and past this many the rules take longer than the reading.
MAX_DEFAULT_JOBS = 8

# Costs count bytes to read. Opening a file takes about as long as reading this many.
COST_OF_A_FILE = 8_000
_COST_OF_A_BATCH = 4 << 20
_COST_OF_A_WORKER = 12 << 20


def _ignore(fraction: float) -> None:
    pass


@dataclass(frozen=True)
class ReadOptions:
    jobs: int | None = None
    """The most workers at once. None means the cores that this process may use, up to a cap."""
    progress: Progress = _ignore
    cpu_level: bool = False
    """Whether to decode machine code, to learn which CPU it needs."""


DEFAULTS = ReadOptions()


class Task(Generic[Result]):
    def __init__(self, read: Callable[[ReadOptions], Result], cost: int) -> None:
        self.read, self.cost = read, cost

    def run(self, options: ReadOptions) -> Result | Corrupt:
        try:
            return self.read(options)
        except Corrupt as error:
            # Without its traceback, which would keep the file's tables in memory.
            return type(error)(str(error))


def in_batches(sized: Iterable[tuple[Item, int]]) -> Iterator[tuple[list[Item], int]]:
    """Runs of neighbouring items with their cost, each large enough to be worth a task."""
    batch: list[Item] = []
    cost = 0
    for item, size in sized:
        if batch and cost + size > _COST_OF_A_BATCH:
            yield batch, cost
            batch, cost = [], 0
        batch.append(item)
        cost += size + COST_OF_A_FILE
    if batch:
        yield batch, cost


def run_tasks(tasks: Sequence[Task[Result]], options: ReadOptions) -> list[Result | Corrupt]:
    """Each task's result, or the Corrupt that it raised, in order.

    A task that runs in this process may start workers of its own, as for one large archive.
    """
    total = sum(task.cost for task in tasks) or 1
    besides_the_largest = total - max((task.cost for task in tasks), default=0)
    jobs = options.jobs or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_JOBS)
    workers = min(jobs, len(tasks), 1 + besides_the_largest // _COST_OF_A_WORKER)
    results: dict[int, Result | Corrupt] = {}
    if workers > 1:
        from buildcfg.elf.workers import run_in_workers

        if options.cpu_level:
            # Once here, in place of once in each worker.
            import buildcfg.elf.dispatch  # noqa: F401

        def finish(index: int, result: Result | Corrupt) -> None:
            results[index] = result
            options.progress(tasks[index].cost / total)

        alone = replace(options, jobs=1, progress=_ignore)
        largest_first = sorted(enumerate(tasks), key=lambda each: -each[1].cost)
        run_in_workers({n: partial(task.run, alone) for n, task in largest_first}, workers, finish)
        options = replace(options, jobs=1)
    # Also what the workers left undone, because they could not start or were killed.
    for index, task in enumerate(tasks):
        if index not in results:
            results[index] = _run_here(task, options, task.cost / total)
    return [results[index] for index in range(len(tasks))]


def run_parts(tasks: Sequence[Task[Result]], options: ReadOptions) -> list[Result]:
    """The results of tasks that together read one file. Raises the first one's Corrupt."""
    results = []
    for result in run_tasks(tasks, replace(options, progress=_ignore)):
        if isinstance(result, Corrupt):
            raise result
        results.append(result)
    return results


def _run_here(task: Task[Result], options: ReadOptions, share: float) -> Result | Corrupt:
    left = 1.0

    def advance(fraction: float) -> None:
        nonlocal left
        left -= fraction
        options.progress(fraction * share)

    result = task.run(replace(options, progress=advance))
    advance(max(left, 0))
    return result
