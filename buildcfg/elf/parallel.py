"""Reading as a list of tasks, which run on several cores where that pays."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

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
# Below this, forking costs more than threads that inflate lose in waiting for each other.
_MOST_FOR_THREADS = 128 << 20


def _ignore(*arguments: object) -> None:
    pass


class ReadOptions(NamedTuple):
    jobs: int | None = None
    """The most workers at once. None means the cores that this process may use, up to a cap."""
    progress: Progress = _ignore
    cpu_level: bool = False
    """Whether to decode machine code, to learn which CPU it needs."""
    meanwhile: Callable[[], None] = _ignore
    """Work that the caller can do ahead while workers read. It may run several times, or never."""


DEFAULTS = ReadOptions()


class Task(Generic[Result]):
    def __init__(
        self, read: Callable[[ReadOptions], Result], cost: int, inflates: bool = False
    ) -> None:
        """A task that `inflates` spends most of its time without the interpreter's lock."""
        self.read, self.cost, self.inflates = read, cost, inflates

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
    has_a_core_to_spare = jobs > 1 and total > _COST_OF_A_WORKER and all(t.inflates for t in tasks)
    if workers > 1 or has_a_core_to_spare:
        if options.cpu_level:
            # Once here, in place of once in each worker.
            import buildcfg.elf.dispatch  # noqa: F401

        def finish(index: int, result: Result | Corrupt) -> None:
            results[index] = result
            options.progress(tasks[index].cost / total)

        alone = options._replace(jobs=1, progress=_ignore)
        largest_first = sorted(enumerate(tasks), key=lambda each: -each[1].cost)
        calls = {index: partial(task.run, alone) for index, task in largest_first}
        run, under_the_lock = _run_in_threads, sum(t.cost for t in tasks if not t.inflates)
        if workers > 1 and (total > _MOST_FOR_THREADS or under_the_lock > _COST_OF_A_BATCH):
            from buildcfg.elf.workers import may_fork, run_in_processes

            run = run_in_processes if may_fork() else _run_in_threads
        run(calls, max(workers, 2), finish, options.meanwhile)
        options = options._replace(jobs=1)
    # Also what the workers left undone, because they could not start or were killed.
    for index, task in enumerate(tasks):
        if index not in results:
            results[index] = _run_here(task, options, task.cost / total)
    return [results[index] for index in range(len(tasks))]


def run_parts(tasks: Sequence[Task[Result]], options: ReadOptions) -> list[Result]:
    """The results of tasks that together read one file. Raises the first one's Corrupt."""
    results = []
    for result in run_tasks(tasks, options._replace(progress=_ignore)):
        if isinstance(result, Corrupt):
            raise result
        results.append(result)
    return results


def _run_in_threads(
    calls: Mapping[int, Callable[[], Result]],
    count: int,
    finish: Callable[[int, Result], None],
    meanwhile: Callable[[], None],
) -> None:
    """Like `workers.run_in_processes`, but the calling thread is one of the `count`."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(count - 1)
    try:
        try:
            futures = {key: pool.submit(call) for key, call in calls.items()}
        except RuntimeError:
            return
        meanwhile()
        for key, future in futures.items():
            if future.cancel():
                finish(key, calls[key]())
        for key, future in futures.items():
            if not future.cancelled():
                finish(key, future.result())
    finally:
        pool.shutdown(cancel_futures=True)


def _run_here(task: Task[Result], options: ReadOptions, share: float) -> Result | Corrupt:
    left = 1.0

    def advance(fraction: float) -> None:
        nonlocal left
        left -= fraction
        options.progress(fraction * share)

    result = task.run(options._replace(progress=advance))
    advance(max(left, 0))
    return result
