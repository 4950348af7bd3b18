"""Prices are from the genai-prices data, and OpenRouter's from the models.dev data. What staff have entered stays."""

from decimal import Decimal
from typing import Any

from django.db import migrations

MODELS_DEV = "https://models.dev/api.json"
BOX = "https://developer.box.com/guides/box-ai/ai-models/openai-gpt-6-2-sol-model-card.md"
CLIENTS = {"anthropic": ["claude-code"], "openai": ["codex"], "openrouter": ["opencode"]}
KINDS = ("input", "cache_read", "cache_write", "cache_write_hour", "output")
# Provider, model, pin, prices in the order of KINDS, where long prices start, those prices, the cutoff and its source.
MODELS = [
    ("anthropic", "claude-fable-5-2", "", "8 0.2 10 16 40", None, "", "", ""),
    ("anthropic", "claude-fable-5-1", "", "10 0.25 12.5 20 50", None, "", "2026-06", MODELS_DEV),
    ("anthropic", "claude-opus-5-5", "", "4 0.2 5 8 20", None, "", "2026-06", MODELS_DEV),
    ("anthropic", "claude-sonnet-5-5", "", "2 0.1 2.5 4 10", None, "", "2026-06", MODELS_DEV),
    ("anthropic", "claude-haiku-5-5", "", "0.1 0.01 0.125 0.2 0.5", 100_000, "0.5 0.05 0.625 - 2.5", "2026-06", MODELS_DEV),
    ("openai", "gpt-5.5", "", "5 0.5 - - 30", 272_000, "10 1 - - 45", "2025-12-01", MODELS_DEV),
    ("openai", "gpt-6-astra", "", "10 1 12.5 - 50", 272_000, "20 2 25 - 75", "2026-04-30", MODELS_DEV),
    ("openai", "gpt-6-luna", "", "0.1 0.01 0.125 - 0.5", 272_000, "0.2 0.02 0.25 - 0.75", "2026-05-18", MODELS_DEV),
    ("openai", "gpt-6.1-sol", "", "2 0.1 2.5 - 10", 272_000, "4 0.2 5 - 15", "2026-04-30", MODELS_DEV),
    ("openai", "gpt-6.1-terra", "", "1 0.05 1.25 - 5", 272_000, "2 0.1 2.5 - 7.5", "2026-06-01", MODELS_DEV),
    ("openai", "gpt-6.2-astra", "", "8 0.4 10 - 40", 272_000, "16 0.8 20 - 60", "", ""),
    ("openai", "gpt-6.2-sol", "", "2 0.1 2.5 - 10", 272_000, "4 0.2 5 - 15", "2026-06-01", BOX),
    ("openrouter", "deepseek/deepseek-v4.1-flash-1017", "deepseek", "0.15 0.003 - - 0.6", None, "", "", ""),
    ("openrouter", "google/gemini-4-argon", "google-ai-studio", "2 0.1 0.1875 - 10", None, "", "2026-03", MODELS_DEV),
    ("openrouter", "moonshotai/kimi-k3.1-pro", "moonshotai", "2 0.2 - - 10", None, "", "", ""),
    ("openrouter", "x-ai/grok-4.7", "xai", "2 0.5 - - 6", 200_000, "4 1 - - 12", "2026-05", MODELS_DEV),
]  # fmt: skip


def _prices(text: str, prefix: str = "") -> dict[str, Decimal]:
    given = zip(KINDS, text.split(), strict=False)
    return {f"{prefix}{kind}_price": Decimal(price) for kind, price in given if price != "-"}


def fill(apps: Any, schema_editor: Any) -> None:
    entries = apps.get_model("runs", "CatalogueEntry").objects
    for provider, model, upstream, text, long_after, long_text, cutoff, source in MODELS:
        prices = _prices(text)
        facts = {"clients": CLIENTS[provider], "effort": "high", "upstream": upstream, **prices}
        entries.get_or_create(provider=provider, model=model, defaults=facts)
        entry = entries.filter(provider=provider, model=model)
        as_shipped = entry.filter(input_price=prices["input_price"], output_price=prices["output_price"])
        hour = prices.get("cache_write_hour_price")
        as_shipped.update(cache_write_hour_price=hour, long_after=long_after, **_prices(long_text, "long_"))
        entry.filter(cutoff="").update(cutoff=cutoff, cutoff_source=source)


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_money")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
