from typing import Any

from django.db import migrations


def count_earlier_pilots(apps: Any, schema_editor: Any) -> None:
    """Gives each pilot to the run that followed it, so that it does not count against some later run's budget."""
    runs = apps.get_model("runs", "Run").objects.order_by("pk")
    for pilot in apps.get_model("runs", "Probe").objects.filter(entrant=None):
        later = runs.filter(version__benchmark=pilot.task.version.benchmark_id, started_at__gte=pilot.created_at)
        pilot.counted_in = later.first()
        pilot.save(update_fields=["counted_in"])


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_budgets")]
    operations = [migrations.RunPython(count_earlier_pilots, migrations.RunPython.noop)]
