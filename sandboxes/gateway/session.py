"""One attempt's dealings with its provider."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from fullbench.text import one_line
from fullbench.values import Value
from sandboxes.gateway.metering import Prices, Usage
from sandboxes.gateway.protocol import Provider, Reply

REQUESTS_A_MINUTE = 120
_SETTLING_SECONDS = 5


@dataclass(frozen=True)
class Route:
    provider: Provider
    origin: str
    key: str = field(repr=False)
    model: str
    prices: Prices
    limit_microdollars: int | None = None


class Traffic(Value):
    """What the gateway saw."""

    requests: int = 0
    answered: int = 0
    usage: Usage = Usage()
    models: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    server_tools: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    # What went wrong with the last request that was forwarded, and whether that was the provider's doing.
    last_error: str = ""
    ended_in_condition: bool = False
    retry_after: int = 0

    @property
    def key_is_bad(self) -> bool:
        """Only before the first answer, since after that an agent could have provoked the rejection."""
        return not self.answered and "key_rejected" in self.conditions


class Session:
    def __init__(self, route: Route, on_reply: Callable[["Session"], object] = lambda session: None) -> None:
        self.route = route
        self.token = f"fb-{secrets.token_hex(24)}"
        self.traffic = Traffic()
        # Set when the agent should be stopped: it has reached its spending limit, or the key is no good.
        self.over = threading.Event()
        self._on_reply = on_reply
        # Under a spending limit requests go one at a time, so that parallel ones cannot pass it together.
        self._width = 1 if route.limit_microdollars is not None else 8
        self._turns = threading.Semaphore(self._width)
        self._closed = False
        self._lock = threading.Lock()
        self._recent: deque[float] = deque(maxlen=REQUESTS_A_MINUTE)

    @property
    def microdollars(self) -> int | None:
        return self.route.prices.microdollars(self.traffic.usage)

    @property
    def is_open(self) -> bool:
        return not self._closed and not self.over.is_set()

    def turn(self) -> threading.Semaphore:
        return self._turns

    def close(self) -> None:
        """Waits a little for replies under way, so that their tokens are counted."""
        self._closed = True
        deadline = time.monotonic() + _SETTLING_SECONDS
        held = sum(self._turns.acquire(timeout=max(0, deadline - time.monotonic())) for _ in range(self._width))
        if held:
            self._turns.release(held)

    def admit(self) -> bool:
        with self._lock:
            if len(self._recent) == REQUESTS_A_MINUTE and time.monotonic() - self._recent[0] < 60:
                return False
            self._recent.append(time.monotonic())
            return True

    def record(self, reply: Reply, removed: list[str], error: str = "", retry_after: int = 0) -> None:
        with self._lock:
            old = self.traffic
            self.traffic = Traffic(
                requests=old.requests + 1,
                answered=old.answered + (reply.complete and not reply.condition),
                usage=old.usage + reply.usage,
                models=_with(old.models, [reply.model]),
                removed=_with(old.removed, removed),
                server_tools=_with(old.server_tools, list(reply.server_tools)),
                conditions=_with(old.conditions, [reply.condition]),
                last_error=error or reply.condition,
                ended_in_condition=bool(reply.condition),
                retry_after=retry_after,
            )
            limit, cost = self.route.limit_microdollars, self.microdollars
            if self.traffic.key_is_bad or (limit is not None and (cost is None or cost >= limit)):
                self.over.set()
            self._on_reply(self)


def _with(known: tuple[str, ...], new: list[str]) -> tuple[str, ...]:
    return tuple(sorted({*known, *(one_line(name)[:100] for name in new if name)})[:50])
