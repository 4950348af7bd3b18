"""What the gateway must know of a provider's wire format."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from sandboxes.providers import conditions
from sandboxes.providers.conditions import Condition
from sandboxes.providers.pricing import Usage

Json = dict[str, Any]
# `openrouter` is chat completions with OpenRouter's additions.
WireFormat = Literal["responses", "messages", "openrouter", "chat", "bedrock"]

NOT_INLINE = "[removed: only inline content can be sent]"
_MAY_BE_EMPTY = (
    "refusal",
    "content_filter",
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
)
# No reply has this many tokens of one kind, and a larger count would overflow what is stored.
_MOST_TOKENS = 10**9


@dataclass
class Reply:
    """What one reply has shown so far."""

    usage: Usage = field(default_factory=Usage)
    model: str = ""
    # Who served it and what it cost, where the provider says.
    upstream: str = ""
    microdollars: int | None = None
    # Whether the model has written anything.
    has_output: bool = False
    # Why the model stopped, if the reply gave a reason that is the model's own.
    stop_reason: str = ""
    # Whether its last event has come, be that an error.
    complete: bool = False
    condition: Condition = ""
    # The provider's words, for an error inside the reply.
    error: str = ""
    # Signs that the provider searched or ran something for the model.
    server_tools: set[str] = field(default_factory=set)

    @property
    def is_answer(self) -> bool:
        """Whether it is known to be a whole turn of the model's. A filter or a limit may leave one empty."""
        has_turn = self.has_output or self.usage.output > 0 or self.stop_reason in _MAY_BE_EMPTY
        return self.complete and not self.condition and bool(self.stop_reason) and has_turn

    def fail(self, error: Any) -> None:
        """Takes in an error that ends the reply. Of several, the first that is recognised counts."""
        if self.condition in ("", "unknown_error"):
            self.condition, self.error = conditions.of(error), conditions.message_of(error) or self.error
        self.complete = True


class Provider(Protocol):
    name: str
    title: str
    origin: str
    key_variable: str
    wire: WireFormat
    # Inference routes, and those that are forwarded but cost nothing. MODEL stands for the model, where one names it.
    routes: Collection[str]
    free_routes: Collection[str]
    forwarded_headers: Collection[str]
    own_headers: Mapping[str, str]

    def target(self, route: str) -> str:
        """What follows the origin, for one of those routes."""

    def auth_headers(self, key: str) -> dict[str, str]: ...

    def restrict(self, request: Json, upstream: str) -> list[str]:
        """Removes all that would have the provider browse or execute, and names what it removed."""

    def read(self, event: Json, reply: Reply) -> None:
        """Takes in one event of a stream, or a whole reply that was not streamed."""


def keep_fields(request: Json, allowed: Collection[str]) -> list[str]:
    removed = [name for name in request if name not in allowed]
    for name in removed:
        del request[name]
    return [f"field {name}" for name in removed]


def keep_items(holder: Json, key: str, allowed: Callable[[Json], bool]) -> list[str]:
    if holder.get(key) is None:
        return []
    items = holder[key] if isinstance(holder[key], list) else [None]
    verdicts = [(item, isinstance(item, dict) and allowed(item)) for item in items]
    holder[key] = [item for item, kept in verdicts if kept]
    return [f"{key} {item.get('type') if isinstance(item, dict) else '?'}" for item, kept in verdicts if not kept]


def objects_in(value: Any, skip: Collection[str] = ()) -> Iterator[Json]:
    """Every object nested in the value, outermost first, so that a caller may edit each as it comes."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            yield item
            for name, child in item.items():
                if not isinstance(child, str) and name not in skip:
                    waiting.append(child)
        elif isinstance(item, list):
            waiting += item


def with_cached(usage: Json, prompt: str, completion: str) -> Usage:
    """From counts whose prompt includes its cached tokens."""
    details = usage.get(f"{prompt}_details")
    read, written = tokens(details, "cached_tokens"), tokens(details, "cache_write_tokens")
    fresh = max(0, tokens(usage, prompt) - read - written)
    return Usage(input=fresh, cache_read=read, cache_write=written, output=tokens(usage, completion))


def tokens(holder: Any, name: str, default: int = 0) -> int:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, int) and 0 <= value < _MOST_TOKENS else default
