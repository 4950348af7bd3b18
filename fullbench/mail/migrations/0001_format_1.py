"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [("mail", "0001_initial"), ("mail", "0002_community")]

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Email",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("paused", "Paused"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                (
                    "epoch",
                    models.PositiveIntegerField(
                        default=0, help_text="Raised by each claim; only its holder may write."
                    ),
                ),
                ("lease", models.DateTimeField(null=True)),
                ("not_before", models.DateTimeField(null=True)),
                ("faults", models.PositiveIntegerField(default=0, help_text="Tries that ended in an error.")),
                ("lapses", models.PositiveIntegerField(default=0, help_text="Tries whose worker was lost.")),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("to", models.JSONField()),
                ("subject", models.TextField()),
                (
                    "body",
                    models.TextField(
                        blank=True, help_text="Erased once it is sent, since it may hold a link that signs in."
                    ),
                ),
                ("headers", models.JSONField(default=dict)),
                (
                    "is_bulk",
                    models.BooleanField(default=False, help_text="It lets mail that someone is waiting for go first."),
                ),
                ("topic", models.CharField(blank=True, help_text="By which it can be called back.", max_length=60)),
            ],
            options={
                "indexes": [models.Index(fields=["state", "is_bulk", "id"], name="mail_in_turn")],
            },
        ),
    ]
