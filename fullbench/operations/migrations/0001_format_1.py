"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [("operations", "0001_operations")]

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                ("version", models.CharField(max_length=40)),
                ("slots", models.PositiveIntegerField()),
                ("abilities", models.JSONField()),
                ("jobs", models.JSONField()),
                ("is_draining", models.BooleanField()),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "verbose_name_plural": "workers and queue",
                "ordering": ["name", "started_at"],
                "default_permissions": ["view"],
            },
        ),
    ]
