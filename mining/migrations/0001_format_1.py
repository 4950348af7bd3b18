"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("mining", "0001_initial"),
        ("mining", "0002_initial"),
        ("mining", "0003_licence_and_weekly_check"),
        ("mining", "0004_commits_in_order"),
        ("mining", "0005_kernel"),
        ("mining", "0006_private"),
        ("mining", "0007_exchange"),
        ("mining", "0008_evaluation_notes"),
    ]

    dependencies = [
        ("workspaces", "0001_format_1"),
    ]

    operations = [
        migrations.CreateModel(
            name="Source",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("repository", models.TextField(help_text="A canonical URL, or a local path.")),
                ("is_private", models.BooleanField(default=False)),
                ("recipe", models.CharField(max_length=40)),
                ("settings", models.JSONField(default=dict, help_text="A private one's, as a Tuning.")),
                ("since", models.DateField()),
                ("until", models.DateField(null=True)),
                (
                    "has_more",
                    models.BooleanField(default=True, help_text="The window may hold commits not yet recorded."),
                ),
                ("mined_at", models.DateTimeField(null=True)),
                ("licence", models.TextField(blank=True)),
                (
                    "hidden_since",
                    models.DateTimeField(help_text="When the repository was found to be public no more.", null=True),
                ),
                (
                    "had_forge",
                    models.BooleanField(
                        help_text="A private one's forge could be asked when it was last mined.", null=True
                    ),
                ),
                (
                    "posting_trouble",
                    models.TextField(blank=True, help_text="Why the last look-up of a posting failed."),
                ),
                (
                    "workspace",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="workspaces.workspace"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MiningRun",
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
                (
                    "only_checks",
                    models.BooleanField(
                        default=False, help_text="It only sees whether the repository is still public."
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="mining.source"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Commit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha", models.CharField(max_length=64)),
                ("parent", models.CharField(blank=True, max_length=64)),
                ("message", models.TextField(blank=True)),
                (
                    "pull_number",
                    models.PositiveBigIntegerField(help_text="A private one's: the request that it merges.", null=True),
                ),
                ("label", models.CharField(blank=True, help_text="Its name.", max_length=200)),
                ("digest", models.CharField(blank=True, help_text="Of what it was imported from.", max_length=71)),
                ("recipe", models.CharField(blank=True, max_length=40)),
                ("committed_at", models.DateTimeField()),
                ("public_date", models.DateField()),
                ("public_date_origin", models.CharField(max_length=20)),
                (
                    "was_looked_up",
                    models.BooleanField(default=False, help_text="The mailing lists have answered about it."),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("merge", "a merge"),
                            ("root", "no parent"),
                            ("revert", "a revert"),
                            ("binary", "changes a binary file"),
                            ("submodule", "changes a submodule"),
                            ("too_many_files", "too many files"),
                            ("too_many_lines", "too many lines"),
                            ("no_tests", "adds or changes no test"),
                            ("no_code", "changes no code"),
                            ("duplicate", "the same patch as an earlier commit"),
                            ("unselected", "selected under earlier settings only"),
                        ],
                        max_length=20,
                    ),
                ),
                ("test_files", models.JSONField(default=list)),
                ("code_files", models.JSONField(default=list)),
                ("shape", models.CharField(blank=True, help_text="A hash of paths and line counts.", max_length=64)),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="commits", to="mining.source"
                    ),
                ),
            ],
            options={
                "ordering": ["committed_at", "pk"],
            },
        ),
        migrations.AddConstraint(
            model_name="source",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_private", False)),
                fields=("workspace", "repository", "recipe"),
                name="one_public_source",
            ),
        ),
        migrations.AddConstraint(
            model_name="source",
            constraint=models.CheckConstraint(
                condition=models.Q(("until", None), ("until__gte", models.F("since")), _connector="OR"),
                name="window_in_order",
            ),
        ),
        migrations.AddIndex(
            model_name="commit",
            index=models.Index(fields=["source", "committed_at"], name="commits_in_order"),
        ),
        migrations.AddConstraint(
            model_name="commit",
            constraint=models.UniqueConstraint(fields=("source", "sha"), name="each_commit_once"),
        ),
    ]
