"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("benchmarks", "0001_initial"),
        ("benchmarks", "0002_initial"),
        ("benchmarks", "0003_initial"),
        ("benchmarks", "0004_community"),
        ("benchmarks", "0005_kernel"),
        ("benchmarks", "0006_exchange"),
    ]

    dependencies = [
        ("mining", "0001_format_1"),
        ("workspaces", "0001_format_1"),
    ]

    operations = [
        migrations.CreateModel(
            name="BuiltImage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=40, unique=True)),
                ("digest", models.CharField(max_length=64)),
                ("built_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="Benchmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=60)),
                (
                    "fork_of",
                    models.CharField(blank=True, help_text="The address of the page that it copies.", max_length=40),
                ),
                (
                    "fork_minutes",
                    models.PositiveIntegerField(help_text="That page's time limit for an attempt.", null=True),
                ),
                (
                    "reference",
                    models.JSONField(help_text="The run-reference.toml that its imported tasks came with.", null=True),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("source", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="mining.source")),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="benchmarks",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [models.UniqueConstraint(fields=("workspace", "name"), name="one_benchmark_a_name")],
            },
        ),
    ]
