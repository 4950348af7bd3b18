from typing import Any

from django.db import migrations, models


def note_earlier_key(apps: Any, editor: Any) -> None:
    """A site that has users already has a secret key, so a missing one must not be made anew."""
    if apps.get_model("workspaces", "User").objects.exists():
        apps.get_model("operations", "SecretKeyFingerprint").objects.create(pk=1, fingerprint="")


class Migration(migrations.Migration):
    dependencies = [("operations", "0001_format_1"), ("workspaces", "0001_format_1")]

    operations = [
        migrations.CreateModel(
            name="SecretKeyFingerprint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "fingerprint",
                    models.CharField(blank=True, help_text="Empty for a key from before this table.", max_length=64),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.RunPython(note_earlier_key, migrations.RunPython.noop),
    ]
