"""The gateway's records of one request (Call) and of a whole attempt (Traffic, which is stored with the try)."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from fullbench.util.text import one_line
from fullbench.util.values import Value
from sandboxes.providers.conditions import PERMANENT, TRANSIENT, Condition
from sandboxes.providers.pricing import Prices, Usage
from sandboxes.providers.protocol import Json, Reply

_BYTES_PER_TOKEN = 4
_MAX_LISTED = 50


class Incident(Value):
    """A failure of one request to the provider, kept so that a run can explain its delays."""

    condition: Condition
    at: str
    # When the provider said that the failure would end.
    resets_at: str | None = None
    # The provider's message, which often gives the limit.
    said: str = ""


@dataclass(eq=False)
class Call:
    """The record of one request from the sandbox, however many times it is sent to the provider."""

    # Whether its route is one that costs nothing, and whether it asks for its reply as a stream.
    is_free: bool = False
    is_streamed: bool = False
    reply: Reply = field(default_factory=Reply)
    # What the provider's filter took out of the request.
    removed: list[str] = field(default_factory=list)
    sent_bytes: int = 0
    # Whether the provider accepted it, and so bills for it.
    was_accepted: bool = False
    error: str = ""
    retry_after: int = 0
    incidents: list[Incident] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)
    last_heard: float = field(default_factory=time.monotonic)
    # Spent on sendings that came to nothing, and on waiting between them.
    lost_seconds: float = 0
    # The events of its reply. They are kept only if the session has listeners.
    events: list[Json] | None = None

    def fail(self, condition: Condition, error: str, retry_after: int = 0) -> None:
        """Records that the latest try at sending this request to the provider failed, and adds an incident for it."""
        self.reply.condition = condition
        self.error = error
        self.retry_after = retry_after
        resets_at = _timestamp(retry_after) if retry_after else None
        self.incidents.append(Incident(condition=condition, at=_timestamp(0), resets_at=resets_at, said=error))
        # An agent could bring an unknown error about, so the time that one takes does not excuse it.
        if condition in TRANSIENT and condition != Condition.UNKNOWN_ERROR:
            self.lost_seconds = time.monotonic() - self.started


class Traffic(Value):
    """The totals of an attempt's requests: tokens, cost, the models that answered, and what went wrong."""

    requests: int = 0
    answered: int = 0
    usage: Usage = Usage()
    # The amount that limits apply to. It is the exact cost while `is_priced`, else an upper bound, or None if unknown.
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
    last_condition: Condition = Condition.NONE
    ended_in_condition: bool = False
    failures_in_a_row: int = 0
    retry_after: int = 0

    @property
    def key_is_bad(self) -> bool:
        """Says whether the last request failed in a way that only the key's owner can fix and no agent caused."""
        return self.last_condition in PERMANENT and not self.provoked

    def since(self, earlier: "Traffic") -> "Traffic":
        """Returns a copy of these totals in which `requests` and `answered` count only the requests since `earlier`.

        `earlier` is the same attempt's totals at an earlier moment. All other fields are unchanged.
        """
        counts = {"requests": self.requests - earlier.requests, "answered": self.answered - earlier.answered}
        return self.model_copy(update=counts)

    def with_call(self, call: Call, prices: Prices) -> "Traffic":
        """Returns a copy of an attempt's totals with one more finished request's tokens, cost and errors added.

        If the request was billed but its reply gave no usage, its input tokens are estimated from its size.
        """
        reply = call.reply
        usage = reply.usage
        # A failure costs only what the provider reports, unless it broke off what the model was already writing.
        is_billed = call.was_accepted and (not reply.condition or (reply.has_output and not reply.complete))
        is_estimate = is_billed and usage == Usage()
        if is_estimate:
            usage = Usage(input=call.sent_bytes // _BYTES_PER_TOKEN)
        cost = prices.max_microdollars(usage) if reply.microdollars is None else reply.microdollars
        failed = reply.condition in (*TRANSIENT, *PERMANENT)
        return Traffic(
            requests=self.requests + 1,
            answered=self.answered + reply.is_answer,
            usage=self.usage + usage,
            microdollars=None if cost is None or self.microdollars is None else self.microdollars + cost,
            is_priced=self.is_priced and (reply.microdollars is not None or prices.microdollars(usage) is not None),
            estimated=self.estimated + is_estimate,
            models=_merge_names(self.models, [reply.model]),
            upstreams=_merge_names(self.upstreams, [reply.upstream]),
            removed=_merge_names(self.removed, call.removed),
            server_tools=_merge_names(self.server_tools, reply.server_tools),
            conditions=_merge_names(self.conditions, (incident.condition for incident in call.incidents)),
            incidents=(*self.incidents, *call.incidents)[-_MAX_LISTED:],
            lost_milliseconds=self.lost_milliseconds + round(call.lost_seconds * 1000),
            provoked=self.provoked,
            last_error=call.error,
            last_condition=reply.condition,
            ended_in_condition=failed,
            failures_in_a_row=self.failures_in_a_row + 1 if failed else 0,
            retry_after=call.retry_after,
        )


def _merge_names(known: tuple[str, ...], new: Iterable[str]) -> tuple[str, ...]:
    """Returns the sorted union of the names, keeping at most `_MAX_LISTED`. New names are cut to 100 characters."""
    return tuple(sorted({*known, *(one_line(name)[:100] for name in new if name)})[:_MAX_LISTED])


def _timestamp(seconds_from_now: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))
