"""Does a validation's independent test runs two at a time, while the machine has a slot to spare."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from fullbench.util import interrupts

T = TypeVar("T")

_has_spare_slot: ContextVar[Callable[[], bool]] = ContextVar("has_spare_slot", default=lambda: False)


@contextmanager
def allowed_while(has_spare_slot: Callable[[], bool]) -> Iterator[None]:
    """Lets each `run_all` within the block use a second sandbox, if `has_spare_slot()` is true when it starts."""
    token = _has_spare_slot.set(has_spare_slot)
    try:
        yield
    finally:
        _has_spare_slot.reset(token)


def run_all(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Makes the calls, two at a time if that is allowed, and returns their results in order.

    If one raises an exception, the others are stopped before it is raised here.
    """
    if len(calls) < 2 or not _has_spare_slot.get()():
        return [call() for call in calls]
    stop = threading.Event()
    pool = ThreadPoolExecutor(2)
    try:
        with interrupts.when(stop.is_set):
            futures = [pool.submit(copy_context().run, call) for call in calls]
        ended, _ = wait(futures, return_when=FIRST_EXCEPTION)
        for future in ended:
            future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def start_early(call: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Yields a function that returns the result of a call which the block may turn out not to need.

    If a second sandbox is allowed, the call starts at once, and is stopped when the block ends. Otherwise it is made
    only when its result is asked for.
    """
    if not _has_spare_slot.get()():
        yield call
        return
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            with interrupts.when(stop.is_set):
                future = pool.submit(copy_context().run, call)
            yield future.result
        finally:
            stop.set()
