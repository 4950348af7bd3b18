from django.apps.registry import Apps
from django.db import migrations, models

KINDS = [("public", "Public"), ("fork", "Fork"), ("private", "Private"), ("imported", "Imported")]


def set_kinds(apps: Apps, schema_editor: object) -> None:
    """Derives each benchmark's kind from the fields that told the kinds apart in format 1."""
    benchmarks = apps.get_model("benchmarks", "Benchmark").objects
    benchmarks.exclude(fork_of="").update(kind="fork")
    benchmarks.filter(source__is_private=True).update(kind="private")
    benchmarks.filter(source__recipe="imported").update(kind="imported")


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0001_format_1")]

    operations = [
        migrations.AddField(
            "benchmark",
            "kind",
            models.CharField(choices=KINDS, default="public", max_length=10),
            preserve_default=False,
        ),
        migrations.AddConstraint(
            "benchmark",
            models.CheckConstraint(
                condition=models.Q(("kind__in", ["public", "fork", "private", "imported"])), name="benchmark_has_a_kind"
            ),
        ),
        migrations.RunPython(set_kinds, migrations.RunPython.noop),
    ]
