"""Marks the validations that 0003_validate_again kept, since a version or an evaluation holds their tasks."""

from typing import Any

from django.db import migrations, models


def mark(apps: Any, schema_editor: Any) -> None:
    Task, Pin, Validation = (apps.get_model("tasks", name) for name in ("Task", "Pin", "Validation"))
    pins = Pin.objects.filter(benchmark=models.OuterRef("benchmark"), sha=models.OuterRef("commit__sha"))
    unpinned = Task.objects.filter(~models.Exists(pins))
    Validation.objects.filter(task__in=unpinned).exclude(blueprint_digest="").update(has_old_grading=True)


class Migration(migrations.Migration):
    dependencies = [("tasks", "0005_deleted_draft")]

    operations = [
        migrations.AddField(
            model_name="validation",
            name="has_old_grading",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Its blueprint is from before patches were screened for tampering.",
            ),
        ),
        migrations.RunPython(mark, migrations.RunPython.noop),
    ]
