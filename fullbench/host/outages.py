"""Lets a job wait while the database or the file store is down, so that an outage does not count as its failure."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from django.db import Error, connection

from fullbench.errors import Fault
from fullbench.util import interrupts

T = TypeVar("T")

MAX_WAIT_SECONDS = 600.0
_may_wait = ContextVar("may_wait", default=False)


class Outage(Fault):
    """A fault because the file store does not answer."""


def is_outage(error: Exception) -> bool:
    """Returns whether an error means that the database or the store is down, and not that it rejected a request."""
    if isinstance(error, Error):
        return connection.connection is None or not connection.is_usable()
    return isinstance(error, Outage)


@contextmanager
def allow_waiting() -> Iterator[None]:
    """Lets `retry_during_outage` wait for the database or the file store to come back, until the block ends.

    Outside such a block, as in a web request, an outage raises its error at once.
    """
    token = _may_wait.set(True)
    try:
        yield
    finally:
        _may_wait.reset(token)


def retry_during_outage(step: Callable[[], T]) -> T:
    """Calls `step`, which must be safe to repeat, and returns its result.

    Inside an `allow_waiting` block and outside a transaction, retries for up to ten minutes while the database or the
    file store is down.
    """
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        try:
            return step()
        except (Outage, Error) as error:
            can_retry = _may_wait.get() and is_outage(error) and not connection.in_atomic_block
            if not can_retry or time.monotonic() > deadline:
                raise
            if isinstance(error, Error):
                connection.close()
        for _ in range(10):
            interrupts.check()
            time.sleep(0.2)
