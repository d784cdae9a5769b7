"""Python's garbage collector, which would take a quarter of the time on a large prefix."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLD = 50_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """The records of a check all live to its end, so there is little garbage to look for."""
    before = gc.get_threshold()
    # Of nested or concurrent calls, only the first changes the setting. 0 means never.
    if not 0 < before[0] < _THRESHOLD:
        yield
        return
    gc.set_threshold(_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*before)
