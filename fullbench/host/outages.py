"""When the database or the store is away. A job waits for it, and is not held to have failed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from django.db import Error, connection

from fullbench.errors import Fault
from fullbench.util import interrupts

PATIENCE_SECONDS = 600.0
_may_wait = ContextVar("may_wait", default=False)
T = TypeVar("T")


class Outage(Fault):
    """The store does not answer."""


def is_outage(error: Exception) -> bool:
    """A database that still answers has refused the query, which waiting would not mend."""
    if isinstance(error, Error):
        return connection.connection is None or not connection.is_usable()
    return isinstance(error, Outage)


@contextmanager
def waited_out() -> Iterator[None]:
    token = _may_wait.set(True)
    try:
        yield
    finally:
        _may_wait.reset(token)


def retry_during_outage(step: Callable[[], T]) -> T:
    """Within `waited_out`, it is tried until the outage is over, so it must be safe to repeat."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return step()
        except (Outage, Error) as error:
            if not (_may_wait.get() and is_outage(error)) or connection.in_atomic_block or time.monotonic() > deadline:
                raise
            if isinstance(error, Error):
                connection.close()
        for _ in range(10):
            interrupts.check()
            time.sleep(0.2)
