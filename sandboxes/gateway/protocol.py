"""What the gateway must know of a provider's wire format."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from sandboxes.gateway.metering import Usage

Json = dict[str, Any]


@dataclass
class Reply:
    """What one reply has shown so far."""

    usage: Usage = field(default_factory=Usage)
    model: str = ""
    complete: bool = False
    # An error inside a stream that is the provider's doing, such as an overload.
    condition: str = ""
    # Signs that the provider searched or ran something for the model.
    server_tools: set[str] = field(default_factory=set)


class Provider(Protocol):
    name: str
    title: str
    origin: str
    key_variable: str
    # Inference routes, and those that are forwarded but cost nothing.
    routes: Collection[str]
    free_routes: Collection[str]
    forwarded_headers: Collection[str]

    def authorisation(self, key: str) -> dict[str, str]: ...

    def restrict(self, request: Json) -> list[str]:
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
            waiting += [child for name, child in item.items() if name not in skip]
        elif isinstance(item, list):
            waiting += item


def tokens(holder: Any, name: str, default: int = 0) -> int:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, int) and value >= 0 else default
