"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("tasks", "0001_initial"),
        ("tasks", "0002_initial"),
        ("tasks", "0003_drafted_by"),
        ("tasks", "0004_linked_issues"),
        ("tasks", "0005_money"),
        ("tasks", "0006_creator_app"),
        ("tasks", "0007_draft_may_spend"),
        ("tasks", "0008_community"),
        ("tasks", "0009_exchange"),
        ("tasks", "0010_operations"),
    ]

    dependencies = [
        ("benchmarks", "0001_format_1"),
        ("mining", "0001_format_1"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Draft",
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
                    "may_spend",
                    models.BooleanField(
                        default=True, help_text="On a key of the workspace's, as whoever asked was told."
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SharedPack",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tree", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
                ("source", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="mining.source")),
            ],
        ),
        migrations.CreateModel(
            name="Spec",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField(blank=True)),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("commit_message", "from the commit message"),
                            ("issue", "from the linked issue"),
                            ("model", "drafted by a model"),
                            ("edited", "edited by a person"),
                            ("page", "from the page"),
                            ("imported", "imported"),
                        ],
                        max_length=20,
                    ),
                ),
                ("drafted_by", models.TextField(blank=True, help_text="The model, as PROVIDER:MODEL.")),
                ("caveat", models.TextField(blank=True, help_text="What a draft had to do without.")),
                ("leaks", models.JSONField(default=list)),
                ("is_thin", models.BooleanField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("approved_at", models.DateTimeField(null=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "pull_request",
                    models.PositiveBigIntegerField(help_text="Its number, which a spec may not give.", null=True),
                ),
                ("exclusion", models.TextField(blank=True, help_text="Why a person left it out. This is published.")),
                ("excluded_at", models.DateTimeField(null=True)),
                (
                    "benchmark",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="benchmarks.benchmark"
                    ),
                ),
                ("commit", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="mining.commit")),
                (
                    "draft",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="tasks.draft"
                    ),
                ),
                (
                    "excluded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "spec",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="tasks.spec"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="spec",
            name="task",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="specs", to="tasks.task"),
        ),
        migrations.CreateModel(
            name="Preparation",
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
                    "harness_digest",
                    models.CharField(blank=True, help_text="What validation tries first, if it built.", max_length=64),
                ),
                ("log", models.TextField(blank=True, help_text="Of a build that failed.")),
                ("task", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="tasks.task")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="draft",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="drafts", to="tasks.task"
            ),
        ),
        migrations.CreateModel(
            name="Validation",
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
                    "held_credits",
                    models.PositiveIntegerField(
                        help_text="Its share of a reservation, until it is settled.", null=True
                    ),
                ),
                ("is_charged", models.BooleanField(default=False)),
                (
                    "checks",
                    models.JSONField(default=list, help_text="Each check that was reached: its name, result and log."),
                ),
                ("dropped_tests", models.JSONField(default=list)),
                (
                    "strength",
                    models.PositiveSmallIntegerField(help_text="How many broken fixes the tests caught.", null=True),
                ),
                ("seconds", models.FloatField(null=True)),
                ("blueprint_digest", models.CharField(blank=True, max_length=64)),
                ("packs", models.JSONField(default=list)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="validations", to="tasks.task"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="task",
            name="validation",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="tasks.validation"
            ),
        ),
        migrations.CreateModel(
            name="Lock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("declared", models.CharField(max_length=64)),
                ("as_of", models.DateTimeField()),
                ("environment", models.JSONField()),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="locks", to="mining.source"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("source", "declared", "as_of"), name="each_lock_once")],
            },
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
                (
                    "benchmark",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="pins", to="benchmarks.benchmark"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("benchmark", "sha"), name="one_pin_a_commit")],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("statement", models.TextField()),
                ("packs", models.JSONField()),
                (
                    "environment",
                    models.CharField(
                        blank=True, help_text="Its digest, for workers that have it already.", max_length=64
                    ),
                ),
                (
                    "benchmark",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="benchmarks.benchmark"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("benchmark", "digest"), name="each_revision_once")],
            },
        ),
        migrations.AddConstraint(
            model_name="spec",
            constraint=models.CheckConstraint(
                condition=models.Q(("approved_at", None), models.Q(("is_thin", False), ("leaks", [])), _connector="OR"),
                name="approved_is_clean",
            ),
        ),
    ]
