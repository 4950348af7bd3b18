"""How slow work learns that it must stop: its job's lease was lost, or its process is shutting down."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_signals: ContextVar[tuple[threading.Event, ...]] = ContextVar("interrupts", default=())


class Interrupted(BaseException):
    """Not an Exception, so that no handler on the way up can take it for a result."""


@contextmanager
def on(signal: threading.Event) -> Iterator[None]:
    token = _signals.set((*_signals.get(), signal))
    try:
        yield
    finally:
        _signals.reset(token)


def check() -> None:
    if any(signal.is_set() for signal in _signals.get()):
        raise Interrupted
