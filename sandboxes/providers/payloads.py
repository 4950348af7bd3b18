"""Helpers with which providers filter requests and read token counts. Any of this JSON may have the wrong shape."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import Json

# Takes the place of content that the provider would have had to fetch.
REMOVED_CONTENT = "[removed: only inline content can be sent]"
# No reply has this many tokens of one kind, and a larger count would overflow what is stored.
_MAX_TOKENS = 10**9


def keep_fields(request: Json, allowed: Collection[str]) -> list[str]:
    """Deletes from a JSON object, in place, the fields not in `allowed`. Returns a label for each deleted field."""
    removed = [name for name in request if name not in allowed]
    for name in removed:
        del request[name]
    return [f"field {name}" for name in removed]


def keep_items(parent: Json, key: str, is_allowed: Callable[[Json], bool]) -> list[str]:
    """Removes from the list `parent[key]`, in place, every item that is not a JSON object accepted by `is_allowed`.

    Returns a label for each removed item. A missing or null value is left alone, and any other value that is not a
    list becomes an empty list.
    """
    if parent.get(key) is None:
        return []
    items = parent[key] if isinstance(parent[key], list) else [None]
    kept, removed = [], []
    for item in items:
        if not isinstance(item, dict):
            removed.append(f"{key} ?")
        elif is_allowed(item):
            kept.append(item)
        else:
            removed.append(f"{key} {item.get('type')}")
    parent[key] = kept
    return removed


def nested_objects(value: Any, skip: Collection[str] = ()) -> Iterator[Json]:
    """Yields every object in a JSON value, outermost first, so that the caller may edit each as it comes.

    Fields whose names are in `skip` are not searched.
    """
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            for name, child in item.items():
                if not isinstance(child, str) and name not in skip:
                    pending.append(child)
        elif isinstance(item, list):
            pending += item


def parse_openai_usage(usage: Json, prompt_field: str, output_field: str) -> Usage:
    """Returns the usage from counts in OpenAI's style, in which the prompt's count includes its cached tokens."""
    details = usage.get(f"{prompt_field}_details")
    cache_read = token_count(details, "cached_tokens")
    cache_write = token_count(details, "cache_write_tokens")
    prompt = token_count(usage, prompt_field)
    uncached = max(0, prompt - cache_read - cache_write)
    # Some servers count a model's reasoning in the total alone, although it is billed as output.
    output = max(token_count(usage, output_field), token_count(usage, "total_tokens") - prompt if prompt else 0)
    return Usage(input=uncached, cache_read=cache_read, cache_write=cache_write, output=output)


def token_count(counts: Any, name: str, default: int = 0) -> int:
    """Returns `counts[name]` if that is a plausible number of tokens, and otherwise the default."""
    value = counts.get(name) if isinstance(counts, dict) else None
    return value if isinstance(value, int) and 0 <= value < _MAX_TOKENS else default
