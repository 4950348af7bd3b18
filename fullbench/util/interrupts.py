"""Stops slow work from outside, when its job's lease is lost or its process is shutting down.

The caller sets a condition with `when`. The slow code, at any depth below it, calls `check` now and then.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_conditions: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("interrupts", default=())


class Interrupted(BaseException):
    """The exception that tells slow work to stop.

    It is not a subclass of `Exception`, so that no ordinary handler can catch it and treat it as the work's result.
    """


@contextmanager
def when(condition: Callable[[], bool]) -> Iterator[None]:
    """Makes `interrupts.check()` raise `Interrupted` within the block whenever `condition()` is true.

    This is how slow work is stopped from outside. Blocks can be nested, and the conditions of all of them apply.
    """
    token = _conditions.set((*_conditions.get(), condition))
    try:
        yield
    finally:
        _conditions.reset(token)


def check() -> None:
    """Raises `Interrupted` if the condition of any enclosing `when` block is true."""
    if any(condition() for condition in _conditions.get()):
        raise Interrupted


def run_interruptibly(blocking_call: Callable[[], T]) -> T:
    """Runs a blocking call and returns its result, but raises `Interrupted` if the work is told to stop meanwhile.

    Inside an `interrupts.when` block, the call runs on another thread, and an interrupted call is left to end by
    itself. Outside such a block, it is called directly.
    """
    if not _conditions.get():
        return blocking_call()
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(blocking_call())
        except BaseException as error:
            future.set_exception(error)

    check()
    threading.Thread(target=run, daemon=True).start()
    while not wait([future], timeout=0.2).done:
        check()
    return future.result()
