"""A pool of processes that never outlives this process, and whose failure loses no work."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from glob import glob
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")

_INTERRUPT = {signal.SIGINT}

_inherited_calls: Mapping[int, Callable[[], Any]] = {}
"""In a worker, the calls that it was forked with. They are never pickled."""


def may_fork() -> bool:
    """A fork would inherit any lock that another thread holds, also one of a C library."""
    return len(glob("/proc/self/task/*")) == 1 and not multiprocessing.current_process().daemon


def run_in_processes(
    calls: Mapping[int, Callable[[], Result]],
    count: int,
    finish: Callable[[int, Result], None],
    meanwhile: Callable[[], None],
) -> None:
    """Start the calls in order, and give each key and result to `finish` as it comes.

    Returns early if the workers cannot start or one is killed. The caller then does the rest.
    """
    done: SimpleQueue[Future[tuple[int, Result]]] = SimpleQueue()
    with _started(calls, count, meanwhile) as futures:
        for future in futures:
            future.add_done_callback(done.put)
        left = len(futures)
        while left:
            try:
                finish(*done.get(timeout=0.2).result())
                left -= 1
            except BrokenExecutor:
                return
            except Empty:
                # At the process limit, the pool's own thread dies when it cannot start another.
                if threading.active_count() == 1:
                    return


@contextmanager
def _started(
    calls: Mapping[int, Callable[[], Any]], count: int, meanwhile: Callable[[], None]
) -> Iterator[list[Future[Any]]]:
    """A future for each call, or none at all where this process may not have a pool."""
    pool, futures = None, []
    others = set(multiprocessing.active_children())
    thread_hook, threading.excepthook = threading.excepthook, lambda _: None
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPT)
    try:
        with suppress(OSError, RuntimeError):
            # Only a fork shares the seed of `hash`, by which exported symbols are kept.
            pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _adopt, (calls,))
            futures = [pool.submit(_call, key) for key in calls]
        # Ctrl-C waits for this too, since an import can turn it into another error or lose it.
        meanwhile()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield futures
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        workers = set(multiprocessing.active_children()) - others
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker.pid, signal.SIGINT)  # type: ignore[arg-type]
        if pool:
            with suppress(RuntimeError):
                pool.shutdown(cancel_futures=True)
        # A pool that started only in part does not stop its workers.
        for worker in workers:
            worker.kill()
            worker.join()
        threading.excepthook = thread_hook


def _adopt(calls: Mapping[int, Callable[[], Any]]) -> None:
    global _inherited_calls
    _inherited_calls = calls
    # A collection would write to every inherited object, and so copy the parent's memory.
    gc.freeze()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    try:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    except RuntimeError:
        os._exit(1)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _call(key: int) -> tuple[int, Any]:
    """SIGINT ends a worker only in here: the pool would wait forever for half a result."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _INTERRUPT)
    try:
        return key, _inherited_calls[key]()
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPT)
