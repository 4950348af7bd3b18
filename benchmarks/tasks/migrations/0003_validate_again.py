"""Tasks that were validated before patches were screened, and that no version holds, are validated again for free.

Their earlier validations stay. A fork's task and an imported one with a blueprint of its own are left as they are.
"""

from typing import Any

from django.db import migrations


def validate_again(apps: Any, schema_editor: Any) -> None:
    Task, Pin, Preparation = (apps.get_model("tasks", name) for name in ("Task", "Pin", "Preparation"))
    frozen = apps.get_model("runs", "VersionTask").objects.exclude(task=None).values("task")
    pinned = set(Pin.objects.values_list("benchmark", "sha"))
    valid = Task.objects.filter(validation__state="done").exclude(validation__blueprint_digest="")
    for task in valid.exclude(pk__in=frozen).select_related("commit"):
        if (task.benchmark_id, task.commit.sha) not in pinned:
            task.validation = task.validations.create(is_charged=True)
            task.save(update_fields=["validation"])
    # A preparation is only a harness that validation would take in the place of the recipe's present one.
    Preparation.objects.exclude(harness_digest="").delete()


class Migration(migrations.Migration):
    dependencies = [("tasks", "0002_current_check"), ("runs", "0001_format_1")]

    operations = [migrations.RunPython(validate_again, migrations.RunPython.noop)]
