"""The gateway's state for one attempt: its token, its limits, and the traffic so far."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from sandboxes.gateway.traffic import Call, Traffic
from sandboxes.providers.conditions import PERMANENT, Condition
from sandboxes.providers.pricing import Prices, Usage
from sandboxes.providers.protocol import Json, Provider

MAX_REQUESTS_PER_MINUTE = 120
_MAX_CONCURRENT_REQUESTS = 8
# A limit must have room for one of these for each request that is under way.
_LARGE_REQUEST = Usage(input=400_000, output=64_000)
_CLOSE_TIMEOUT_SECONDS = 5
_MAX_REJECTIONS = 10
# A stream that breaks cannot be sent again by us, so the client gets this many tries at it.
_MAX_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Route:
    """The destination of an attempt's requests: the provider, key and model, with the prices and limits that apply."""

    provider: Provider
    origin: str
    key: str = field(repr=False)
    model: str
    prices: Prices
    limit_microdollars: int | None = None
    # The service that OpenRouter must send the requests to.
    upstream: str = ""
    # The origin is a user's to choose, and may not lead into the operator's network.
    only_public: bool = False
    # What must be sent with this key, such as the id of its Anthropic workspace.
    key_headers: Mapping[str, str] = field(default_factory=dict)
    limit_tokens: int | None = None


class Listener(Protocol):
    """Something that follows an attempt's conversation, such as the writer of its transcript. It must not raise."""

    def on_request(self, request: Json) -> None:
        """Is given each request for inference, after filtering and before it is sent."""

    def on_reply(self, call: Call) -> None:
        """Is given each such request's record, with the events of its reply, once that has ended or failed."""


class GatewaySession:
    """The gateway's state for one attempt: its token, its traffic so far, and whether it may send another request.

    It enforces the limits on cost, tokens and request rate, and sets `should_stop` when the agent must be stopped.
    It is thread-safe. `on_reply` is given the traffic after each request that was sent, one call at a time.
    """

    def __init__(self, route: Route, on_reply: Callable[[Traffic], object] = lambda traffic: None) -> None:
        self.route = route
        self.token = f"fb-{secrets.token_hex(24)}"
        self.traffic = Traffic()
        # Set when the agent should be stopped: it has reached its spending limit, or the provider has failed it.
        self.should_stop = threading.Event()
        self.closed = threading.Event()
        self.listeners: list[Listener] = []
        # Why the gateway itself turned requests away, with each distinct reason once.
        self.rejections: list[str] = []
        self._on_reply = on_reply
        self._lock = threading.Condition()
        self._callback_lock = threading.Lock()
        self._request_times: deque[float] = deque(maxlen=MAX_REQUESTS_PER_MINUTE)
        self._calls: list[Call] = []
        self._client_program: str | None = None

    @property
    def is_open(self) -> bool:
        return not self.closed.is_set() and not self.should_stop.is_set()

    @property
    def has_reached_limit(self) -> bool:
        """Says whether the attempt has used up its token limit or its cost limit.

        If there is a cost limit and the cost so far is unknown, the limit counts as reached.
        """
        limit = self.route.limit_microdollars
        cost = self.traffic.microdollars
        if limit is not None and (cost is None or cost >= limit):
            return True
        return self.route.limit_tokens is not None and self.traffic.usage.total >= self.route.limit_tokens

    @property
    def _concurrency_limit(self) -> int:
        """The number of the attempt's requests that may be under way at once.

        It falls to 1 as the attempt nears its cost or token limit, so that several requests cannot pass that limit
        together.
        """
        route = self.route
        traffic = self.traffic
        allowed = _MAX_CONCURRENT_REQUESTS
        if route.limit_microdollars is not None:
            left = route.limit_microdollars - (traffic.microdollars or 0)
            allowed = min(allowed, left // (route.prices.max_microdollars(_LARGE_REQUEST) or 1))
        if route.limit_tokens is not None:
            allowed = min(allowed, (route.limit_tokens - traffic.usage.total) // _LARGE_REQUEST.total)
        return max(1, allowed)

    def admit(self, user_agent: str) -> bool:
        """Counts a request towards the gateway's rate limit, and returns False if the request is over that limit.

        The program named in the first request's `user_agent` is taken to be the client, since the agent has not acted
        yet. A request from any other program, or over the limit, is recorded as the agent's doing.
        """
        program = user_agent.partition("/")[0]
        with self._lock:
            if self._client_program is None:
                self._client_program = program
            elif program != self._client_program:
                self._blame_agent("called the gateway itself")
            if len(self._request_times) == MAX_REQUESTS_PER_MINUTE and time.monotonic() - self._request_times[0] < 60:
                self._blame_agent("sent too many requests")
                return False
            self._request_times.append(time.monotonic())
            return True

    def note_rejection(self, reason: str) -> None:
        with self._lock:
            if reason not in self.rejections and len(self.rejections) < _MAX_REJECTIONS:
                self.rejections.append(reason)

    def _blame_agent(self, action: str) -> None:
        """Records in `traffic.provoked` an action of the agent's that may cause the provider's later errors.

        Only the first such action is kept.
        """
        with self._lock:
            self.traffic = self.traffic.model_copy(update={"provoked": self.traffic.provoked or action})

    @contextmanager
    def call(self, is_free: bool) -> Iterator[Call]:
        """Waits until the attempt may send another request, and yields the `Call` that records that request.

        When the block ends, the request is added to the attempt's traffic before a waiting request takes its place.
        """
        call = Call(is_free=is_free)
        try:
            with self._lock:
                self._lock.wait_for(lambda: len(self._calls) < self._concurrency_limit)
                self._calls.append(call)
            try:
                yield call
            finally:
                self._record(call)
        finally:
            with self._callback_lock:
                if call.sent_bytes and not self.closed.is_set():
                    self._on_reply(self.traffic)

    def close(self, stall_seconds: float) -> None:
        """Ends the session, after a short wait for replies that are under way.

        A reply that is still unfinished is recorded with its usage so far, and as stalled if the provider has sent
        nothing for `stall_seconds`.
        """
        with self._callback_lock, self._lock:
            self.closed.set()
            self._lock.wait_for(lambda: not self._calls, _CLOSE_TIMEOUT_SECONDS)
            for call in list(self._calls):
                if time.monotonic() - call.last_heard >= stall_seconds:
                    call.fail(Condition.STALLED, f"{self.route.provider.title} had stopped answering.")
                self._record(call)

    def _record(self, call: Call) -> None:
        """Adds a finished request to the attempt's traffic, and frees its place for a waiting request.

        Sets `should_stop` if the attempt has reached a cost or token limit, or its provider has failed. A request
        that is free, was never sent or was already recorded adds nothing.
        """
        with self._lock:
            if call not in self._calls:
                return
            self._calls.remove(call)
            self._lock.notify_all()
            if call.is_free or not call.sent_bytes:
                return
            self.traffic = self.traffic.with_call(call, self.route.prices)
            if self.has_reached_limit or self._provider_has_failed(call):
                self.should_stop.set()

    def _provider_has_failed(self, call: Call) -> bool:
        """Says whether the request that was just recorded shows that the attempt cannot go on with its provider."""
        if not self.traffic.ended_in_condition or self.traffic.provoked:
            return False
        # An unknown error may be the answer to a request of the agent's own, so the client is left to give up.
        if call.reply.condition == Condition.UNKNOWN_ERROR:
            return False
        # A request that the provider did not accept has been retried already, for as long as is worth it.
        if call.reply.condition in PERMANENT or not call.was_accepted:
            return True
        return self.traffic.failures_in_a_row >= _MAX_FAILURES_IN_A_ROW
