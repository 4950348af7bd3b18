"""What the gateway saw of one request, and of a whole attempt."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from fullbench.util.text import one_line
from fullbench.util.values import Value
from sandboxes.providers.conditions import LASTING, PASSING, Condition
from sandboxes.providers.pricing import Prices, Usage
from sandboxes.providers.protocol import Reply

_BYTES_A_TOKEN = 4
_MOST_NAMES = 50


class Incident(Value):
    condition: Condition
    at: str
    # When the provider said that it would pass.
    resets_at: str | None = None
    # Its words, which often give the limit.
    said: str = ""


@dataclass(eq=False)
class Call:
    """One request of the sandbox's, however many times it is sent."""

    # Whether its route is one that costs nothing, and whether it asks for its reply as a stream.
    is_free: bool = False
    is_streamed: bool = False
    reply: Reply = field(default_factory=Reply)
    removed: list[str] = field(default_factory=list)
    sent_bytes: int = 0
    # Whether the provider accepted it, and so bills for it.
    began: bool = False
    error: str = ""
    retry_after: int = 0
    incidents: list[Incident] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)
    heard: float = field(default_factory=time.monotonic)
    # Spent on sendings that came to nothing, and on waiting between them.
    lost_seconds: float = 0

    def fail(self, condition: Condition, error: str, retry_after: int = 0) -> None:
        self.reply.condition, self.error, self.retry_after = condition, error, retry_after
        resets_at = _stamp(retry_after) if retry_after else None
        self.incidents.append(Incident(condition=condition, at=_stamp(0), resets_at=resets_at, said=error))
        # An agent could bring an unknown error about, so the time that one takes does not excuse it.
        if condition in PASSING and condition != "unknown_error":
            self.lost_seconds = time.monotonic() - self.started


class Traffic(Value):
    requests: int = 0
    answered: int = 0
    usage: Usage = Usage()
    # What limits are held to. It is the cost itself only while `is_priced`, and None with no price at all.
    microdollars: int | None = 0
    is_priced: bool = True
    # Replies that broke off before they gave their usage, whose prompts were counted by their length.
    estimated: int = 0
    models: tuple[str, ...] = ()
    upstreams: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    server_tools: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    incidents: tuple[Incident, ...] = ()
    lost_milliseconds: int = 0
    # What the agent did that could have brought a provider's error about.
    provoked: str = ""
    # What went wrong with the last request that was forwarded, and whether that was the provider's doing.
    last_error: str = ""
    last_condition: Condition = ""
    ended_in_condition: bool = False
    failures_in_a_row: int = 0
    retry_after: int = 0

    @property
    def key_is_bad(self) -> bool:
        return self.last_condition in LASTING and not self.provoked

    def since(self, earlier: "Traffic") -> "Traffic":
        """With only the later requests counted."""
        counts = {"requests": self.requests - earlier.requests, "answered": self.answered - earlier.answered}
        return self.model_copy(update=counts)

    def plus(self, call: Call, prices: Prices) -> "Traffic":
        reply, usage = call.reply, call.reply.usage
        # A failure costs only what the provider reports, unless it broke off what the model was already writing.
        is_billed = call.began and (not reply.condition or (reply.has_output and not reply.complete))
        is_estimate = is_billed and usage == Usage()
        if is_estimate:
            usage = Usage(input=call.sent_bytes // _BYTES_A_TOKEN)
        cost = prices.max_microdollars(usage) if reply.microdollars is None else reply.microdollars
        failed = reply.condition in (*PASSING, *LASTING)
        return Traffic(
            requests=self.requests + 1,
            answered=self.answered + reply.is_answer,
            usage=self.usage + usage,
            microdollars=None if cost is None or self.microdollars is None else self.microdollars + cost,
            is_priced=self.is_priced and (reply.microdollars is not None or prices.microdollars(usage) is not None),
            estimated=self.estimated + is_estimate,
            models=_with(self.models, [reply.model]),
            upstreams=_with(self.upstreams, [reply.upstream]),
            removed=_with(self.removed, call.removed),
            server_tools=_with(self.server_tools, reply.server_tools),
            conditions=_with(self.conditions, (incident.condition for incident in call.incidents)),
            incidents=(*self.incidents, *call.incidents)[-_MOST_NAMES:],
            lost_milliseconds=self.lost_milliseconds + round(call.lost_seconds * 1000),
            provoked=self.provoked,
            last_error=call.error,
            last_condition=reply.condition,
            ended_in_condition=failed,
            failures_in_a_row=self.failures_in_a_row + 1 if failed else 0,
            retry_after=call.retry_after,
        )


def _with(known: tuple[str, ...], new: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({*known, *(one_line(name)[:100] for name in new if name)})[:_MOST_NAMES])


def _stamp(seconds_from_now: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))
