"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [("limits", "0001_initial")]

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(help_text="A keyed hash, so that no address is kept.", max_length=64, unique=True),
                ),
                ("uses", models.JSONField(default=list, help_text="When, in seconds since 1970.")),
                ("used_at", models.DateTimeField(auto_now=True, db_index=True)),
            ],
        ),
    ]
