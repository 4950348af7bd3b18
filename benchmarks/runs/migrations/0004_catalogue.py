"""Prices are the base tier's, as the genai-prices data gives them. It has no training cutoffs, so none is entered."""

from typing import Any

from django.db import migrations

CLIENTS = {"anthropic": ["claude-code"], "openai": ["codex"]}
FIELDS = ("input_price", "cache_read_price", "cache_write_price", "output_price")
MODELS = [
    ("anthropic", "claude-fable-5-2", "8", "0.2", "10", "40"),
    ("anthropic", "claude-opus-5-5", "4", "0.2", "5", "20"),
    ("anthropic", "claude-sonnet-5-5", "2", "0.1", "2.5", "10"),
    ("openai", "gpt-5.5", "5", "0.5", None, "30"),
    ("openai", "gpt-6.2-astra", "8", "0.4", "10", "40"),
    ("openai", "gpt-6.2-sol", "2", "0.1", "2.5", "10"),
]


def fill(apps: Any, schema_editor: Any) -> None:
    for provider, model, *prices in MODELS:
        facts = {"clients": CLIENTS[provider], "effort": "high", **dict(zip(FIELDS, prices, strict=True))}
        apps.get_model("runs", "CatalogueEntry").objects.get_or_create(provider=provider, model=model, defaults=facts)


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_initial")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
