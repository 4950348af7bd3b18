"""One attempt's dealings with its provider: its token, its limits and its account."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from sandboxes.gateway.traffic import Call, Traffic
from sandboxes.providers.conditions import LASTING
from sandboxes.providers.pricing import Prices, Usage
from sandboxes.providers.protocol import Provider

REQUESTS_A_MINUTE = 120
_MOST_AT_ONCE = 8
# A limit must have room for one of these for each request that is under way.
_LARGE_REQUEST = Usage(input=400_000, output=64_000)
_SETTLING_SECONDS = 5
# A stream that breaks cannot be sent again by us, so the client gets this many goes at it.
_MOST_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Route:
    provider: Provider
    origin: str
    key: str = field(repr=False)
    model: str
    prices: Prices
    limit_microdollars: int | None = None
    # OpenRouter's pin.
    upstream: str = ""
    # The origin is a user's to choose, and may not lead into the operator's network.
    only_public: bool = False
    # What must be sent with this key, such as the id of its Anthropic workspace.
    key_headers: Mapping[str, str] = field(default_factory=dict)
    limit_tokens: int | None = None


class GatewaySession:
    def __init__(self, route: Route, on_reply: Callable[[Traffic], object] = lambda traffic: None) -> None:
        self.route = route
        self.token = f"fb-{secrets.token_hex(24)}"
        self.traffic = Traffic()
        # Set when the agent should be stopped: it has reached its spending limit, or the provider has failed it.
        self.over = threading.Event()
        self.closed = threading.Event()
        self._on_reply = on_reply
        self._lock, self._telling = threading.Condition(), threading.Lock()
        self._recent: deque[float] = deque(maxlen=REQUESTS_A_MINUTE)
        self._calls: list[Call] = []
        self._caller: str | None = None

    @property
    def is_open(self) -> bool:
        return not self.closed.is_set() and not self.over.is_set()

    @property
    def has_reached_limit(self) -> bool:
        limit, cost = self.route.limit_microdollars, self.traffic.microdollars
        if limit is not None and (cost is None or cost >= limit):
            return True
        return self.route.limit_tokens is not None and self.traffic.usage.total >= self.route.limit_tokens

    @property
    def _most_at_once(self) -> int:
        """How many requests may be under way. Near a limit it is one, so that several cannot pass it together."""
        route, traffic = self.route, self.traffic
        most = _MOST_AT_ONCE
        if route.limit_microdollars is not None:
            left = route.limit_microdollars - (traffic.microdollars or 0)
            most = min(most, left // (route.prices.max_microdollars(_LARGE_REQUEST) or 1))
        if route.limit_tokens is not None:
            most = min(most, (route.limit_tokens - traffic.usage.total) // _LARGE_REQUEST.total)
        return max(1, most)

    def admit(self, user_agent: str) -> bool:
        """The first request is the client's, since the agent has not acted yet. Any other program is the agent's."""
        program = user_agent.partition("/")[0]
        with self._lock:
            self._caller = program if self._caller is None else self._caller
            if program != self._caller:
                self.blame("called the gateway itself")
            if len(self._recent) == REQUESTS_A_MINUTE and time.monotonic() - self._recent[0] < 60:
                self.blame("sent too many requests")
                return False
            self._recent.append(time.monotonic())
            return True

    def blame(self, deed: str) -> None:
        """From now on, the provider's errors may be of the agent's own making."""
        with self._lock:
            self.traffic = self.traffic.model_copy(update={"provoked": self.traffic.provoked or deed})

    @contextmanager
    def call(self, is_free: bool) -> Iterator[Call]:
        """Waits for its turn. If it was sent, it is on the account before the next turn is given."""
        call = Call(is_free=is_free)
        try:
            with self._lock:
                self._lock.wait_for(lambda: len(self._calls) < self._most_at_once)
                self._calls.append(call)
            try:
                yield call
            finally:
                self._record(call)
        finally:
            with self._telling:
                if call.sent_bytes and not self.closed.is_set():
                    self._on_reply(self.traffic)

    def close(self, stall_seconds: float) -> None:
        """Waits a little for replies under way. Those that do not end are counted as far as they have come."""
        with self._telling, self._lock:
            self.closed.set()
            self._lock.wait_for(lambda: not self._calls, _SETTLING_SECONDS)
            for call in list(self._calls):
                if time.monotonic() - call.heard >= stall_seconds:
                    call.fail("stalled", f"{self.route.provider.title} had stopped answering.")
                self._record(call)

    def _record(self, call: Call) -> None:
        with self._lock:
            if call not in self._calls:
                return
            self._calls.remove(call)
            self._lock.notify_all()
            if call.is_free or not call.sent_bytes:
                return
            self.traffic = traffic = self.traffic.plus(call, self.route.prices)
            # We have waited already for a request that could be sent again.
            is_lost = call.reply.condition in LASTING or not call.began
            is_lost |= traffic.failures_in_a_row >= _MOST_FAILURES_IN_A_ROW
            # An unknown error may be the answer to a request of the agent's own, so the client is left to give up.
            is_lost &= call.reply.condition != "unknown_error"
            if self.has_reached_limit or (traffic.ended_in_condition and is_lost and not traffic.provoked):
                self.over.set()
