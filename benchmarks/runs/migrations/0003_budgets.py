import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0002_deepseek_route"),
        ("workspaces", "0001_format_1"),
    ]

    operations = [
        migrations.AddField(
            model_name="probe",
            name="counted_in",
            field=models.ForeignKey(
                help_text="For a pilot's: whose budget covers it.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="pilots",
                to="runs.run",
            ),
        ),
        migrations.CreateModel(
            name="DeletedRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "task_ids",
                    models.JSONField(help_text="The commit id and the definition's digest of each of its tasks."),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deleted_runs",
                        to="workspaces.workspace",
                    ),
                ),
            ],
        ),
    ]
