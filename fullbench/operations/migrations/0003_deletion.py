import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0002_secret_key_fingerprint"),
    ]

    operations = [
        migrations.CreateModel(
            name="Deletion",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "cache_user",
                    models.CharField(help_text="The name under which caches recorded the benchmark.", max_length=64),
                ),
                ("repository", models.TextField()),
                ("workspace_number", models.BigIntegerField()),
                ("packs", models.JSONField(help_text="The digests of the git packs that no other benchmark has.")),
                (
                    "has_unrecorded_entries",
                    models.BooleanField(help_text="It was made before caches recorded their users."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
