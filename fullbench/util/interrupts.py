"""How slow work learns that it must stop: its job's lease was lost, or its process is shutting down."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_conditions: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("interrupts", default=())


class Interrupted(BaseException):
    """Not an Exception, so that no handler on the way up can take it for a result."""


@contextmanager
def when(condition: Callable[[], bool]) -> Iterator[None]:
    token = _conditions.set((*_conditions.get(), condition))
    try:
        yield
    finally:
        _conditions.reset(token)


def check() -> None:
    if any(condition() for condition in _conditions.get()):
        raise Interrupted


def run_interruptibly(blocking: Callable[[], T]) -> T:
    """Checks on behalf of a call that cannot. If it is interrupted, the call is left to end by itself."""
    if not _conditions.get():
        return blocking()
    outcome: Future[T] = Future()

    def call() -> None:
        try:
            outcome.set_result(blocking())
        except BaseException as error:
            outcome.set_exception(error)

    check()
    threading.Thread(target=call, daemon=True).start()
    while not wait([outcome], timeout=0.2).done:
        check()
    return outcome.result()
