"""Gives each page the workspace of its benchmark."""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def copy_workspaces(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    benchmarks = apps.get_model("benchmarks", "Benchmark").objects.filter(pk=models.OuterRef("benchmark"))
    pages = apps.get_model("publishing", "Page").objects.using(editor.connection.alias)
    pages.update(workspace=models.Subquery(benchmarks.values("workspace")))


class Migration(migrations.Migration):
    dependencies = [("publishing", "0005_suite_pages")]

    operations = [migrations.RunPython(copy_workspaces, migrations.RunPython.noop)]
