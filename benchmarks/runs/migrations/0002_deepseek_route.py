"""Pins DeepSeek's model to Fireworks, which does not train on prompts. DeepSeek's own route at OpenRouter does.

An entry that staff have edited is left alone. So is one whose route has results here, since another route is another
setup, and those results would be paid for again.

It also adds the table for the transcripts of tries that are under way.
"""

from decimal import Decimal
from typing import Any

from django.db import migrations, models

MODEL = "deepseek/deepseek-v4.1-flash-1017"
AS_SHIPPED = {
    "provider": "openrouter",
    "model": MODEL,
    "upstream": "deepseek",
    "clients": ["opencode"],
    "effort": "high",
    "access_class": "api_key",
    "input_price": Decimal("0.15"),
    "cache_read_price": Decimal("0.003"),
    "output_price": Decimal("0.6"),
    "is_withdrawn": False,
    **dict.fromkeys(["cache_write_price", "cache_write_hour_price", "long_after", "terms_checked"], None),
    **dict.fromkeys(["cutoff", "cutoff_source", "offer", "offer_quotas", "offer_source"], ""),
}
FIREWORKS = {
    "upstream": "fireworks",
    "input_price": Decimal("0.3"),
    "cache_read_price": Decimal("0.006"),
    "output_price": Decimal("1.2"),
}


def pin_to_fireworks(apps: Any, schema_editor: Any) -> None:
    graded = apps.get_model("runs", "Setup").objects.filter(entrant__attempts__outcome__in=["passed", "failed"])
    for setup in apps.get_model("runs", "Setup").objects.filter(pk__in=graded.values("pk")):
        for step in setup.data.get("steps") or filter(None, [setup.data["agent"]]):
            if (step["model"], step["upstream"]) == (MODEL, "deepseek"):
                return
    apps.get_model("runs", "CatalogueEntry").objects.filter(**AS_SHIPPED).update(**FIREWORKS)


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_format_1")]
    operations = [
        migrations.CreateModel(
            name="TranscriptPiece",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content", models.BinaryField()),
                ("go", models.ForeignKey(on_delete=models.CASCADE, related_name="pieces", to="runs.try")),
            ],
            options={"ordering": ["pk"]},
        ),
        migrations.RunPython(pin_to_fireworks, migrations.RunPython.noop),
    ]
