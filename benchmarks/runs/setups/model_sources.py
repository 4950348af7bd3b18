"""Reads models and their prices from the installed genai-prices, or from a copy of models.dev's api.json."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import Refusal

# The fields of a catalogue entry, by name.
Fields = dict[str, Any]

MODELS_DEV_URL = "https://models.dev/api.json"
# The names of each provider's own language models. OpenRouter's prices depend on the upstream, which neither source
# has.
_OWN_MODELS = {
    "anthropic": re.compile(r"claude-"),
    "openai": re.compile(r"gpt-\d|o\d"),
    "google": re.compile(r"gemini-\d"),
}
_NOT_FOR_CODING = re.compile(r"audio|embed|image|live|realtime|search|transcribe|translate|tts|vision|latest|ft-|:")
_GENAI_PRICES_KEYS = {
    "input_price": "input_mtok",
    "cache_read_price": "cache_read_mtok",
    "cache_write_price": "cache_write_mtok",
    "cache_write_hour_price": "cache_write_1h_mtok",
    "output_price": "output_mtok",
}
_MODELS_DEV_KEYS = ("input", "cache_read", "cache_write", "output")


def read_genai_prices() -> Iterator[Fields]:
    """Yields the coding models that the installed genai-prices has, with today's prices. It has no cutoffs."""
    # Its data is slow to load.
    from genai_prices.data import providers
    from genai_prices.types import TieredPrices

    for provider in providers:
        for model in provider.models:
            if model.deprecated or not _is_for_coding(provider.id, model.id):
                continue
            stated = vars(model.get_prices(timezone.now()))
            prices = {field: stated.get(key) for field, key in _GENAI_PRICES_KEYS.items()}
            tiered = {field: price for field, price in prices.items() if isinstance(price, TieredPrices)}
            starts = {tier.start for price in tiered.values() for tier in price.tiers}
            # The catalogue has room for one tier.
            if prices["input_price"] and prices["output_price"] and len(starts) <= 1:
                usual = prices | {field: price.base for field, price in tiered.items()}
                long = prices | {field: price.tiers[0].price for field, price in tiered.items() if price.tiers}
                yield _fields(provider.id, model.id, usual, long, min(starts, default=None))


def parse_models_dev(text: str, file_name: str) -> list[Fields]:
    """Returns the coding models in a copy of models.dev's api.json, with their prices and cutoffs."""
    try:
        data = json.loads(text, parse_float=Decimal)
        found = [
            _from_models_dev(provider, name, model)
            for provider in _OWN_MODELS.keys() & data.keys()
            for name, model in data[provider]["models"].items()
            if _is_for_coding(provider, name) and model.get("status") != "deprecated" and model.get("cost")
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        found = []
    if not found:
        message = f"{file_name} has no priced models of {', '.join(_OWN_MODELS)} in the form of models.dev."
        raise Refusal(Code.BAD_VALUE, message, f"Save {MODELS_DEV_URL} and name that file.")
    return found


def _from_models_dev(provider: str, name: str, model: Any) -> Fields:
    cost = model["cost"]
    tiers = [tier for tier in cost.get("tiers", ()) if tier["tier"].get("type", "context") == "context"]
    long_cost, long_after = (tiers[0], tiers[0]["tier"]["size"]) if tiers else (cost.get("context_over_200k"), 200_000)
    usual = {f"{key}_price": cost.get(key) for key in _MODELS_DEV_KEYS}
    long = {f"{key}_price": (long_cost or {}).get(key) for key in _MODELS_DEV_KEYS}
    fields = _fields(provider, name, usual, long, long_after if long_cost else None)
    return fields | ({"cutoff": model["knowledge"], "cutoff_source": MODELS_DEV_URL} if model.get("knowledge") else {})


def _is_for_coding(provider: str, model: str) -> bool:
    return provider in _OWN_MODELS and bool(_OWN_MODELS[provider].match(model)) and not _NOT_FOR_CODING.search(model)


def _fields(provider: str, model: str, usual: Fields, long: Fields, long_after: int | None) -> Fields:
    """Returns an entry's fields. A price that the source lacks is left out, so that it erases none that is known."""
    prices = usual | ({f"long_{field}": price for field, price in long.items()} if long_after else {})
    known = {field: price for field, price in prices.items() if price is not None}
    return {"provider": provider, "model": model, **known, **({"long_after": long_after} if long_after else {})}
