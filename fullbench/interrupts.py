"""How slow work learns that it must stop: its job's lease was lost, or its process is shutting down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_conditions: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("interrupts", default=())


class Interrupted(BaseException):
    """Not an Exception, so that no handler on the way up can take it for a result."""


@contextmanager
def on(condition: Callable[[], bool]) -> Iterator[None]:
    token = _conditions.set((*_conditions.get(), condition))
    try:
        yield
    finally:
        _conditions.reset(token)


def check() -> None:
    if any(condition() for condition in _conditions.get()):
        raise Interrupted
