"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("publishing", "0001_initial"),
        ("publishing", "0002_initial"),
        ("publishing", "0003_creator_app"),
        ("publishing", "0004_public_site"),
        ("publishing", "0005_handles"),
        ("publishing", "0006_community"),
    ]

    dependencies = [
        ("benchmarks", "0001_format_1"),
        ("runs", "0001_format_1"),
        ("workspaces", "0001_format_1"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="LogEntry",
            fields=[
                ("number", models.PositiveIntegerField(primary_key=True, serialize=False)),
                (
                    "subject",
                    models.CharField(db_index=True, help_text="The digest of what it is about.", max_length=64),
                ),
                ("document", models.JSONField()),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="PublicKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key_id", models.CharField(max_length=64, unique=True)),
                ("public_key", models.CharField(max_length=64)),
                ("retired", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Terms",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField(help_text="Markdown. Those who are creators already are not asked again.")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "verbose_name": "creator terms",
                "verbose_name_plural": "creator terms",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Creator",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("handle", models.CharField(max_length=40, unique=True)),
                ("name", models.CharField(max_length=100)),
                ("link", models.URLField(blank=True)),
                ("agreed_at", models.DateTimeField(null=True)),
                ("agreed_to", models.TextField(blank=True)),
                ("hears_of_models", models.BooleanField(default=True)),
                (
                    "unsubscribe_token",
                    models.CharField(blank=True, db_index=True, help_text="Made when first mailed.", max_length=40),
                ),
                (
                    "agreed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="workspaces.workspace"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Handle",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=40, unique=True)),
                (
                    "creator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="handles", to="publishing.creator"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Page",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("address", models.CharField(max_length=40, unique=True)),
                ("title", models.CharField(max_length=120)),
                ("description", models.TextField(blank=True)),
                ("withdrawn_at", models.DateTimeField(null=True)),
                ("taken_down_at", models.DateTimeField(help_text="By staff.", null=True)),
                (
                    "stamp",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="Servers keep what they have drawn until this changes."
                    ),
                ),
                (
                    "benchmark",
                    models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="benchmarks.benchmark"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(help_text="Of the snapshot, as it is signed.", max_length=64, unique=True)),
                (
                    "document",
                    models.CharField(help_text="The stored file that holds it with its signature.", max_length=64),
                ),
                ("is_demo", models.BooleanField()),
                ("published_at", models.DateTimeField()),
                (
                    "review",
                    models.CharField(
                        blank=True,
                        choices=[("", "released"), ("waiting", "waiting for review"), ("declined", "declined")],
                        default="",
                        max_length=10,
                    ),
                ),
                ("declined_because", models.TextField(blank=True)),
                ("title", models.CharField(blank=True, max_length=120)),
                ("conclusion", models.TextField(blank=True)),
                ("tasks", models.PositiveIntegerField(default=0)),
                ("is_small", models.BooleanField(default=False)),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="publications", to="publishing.page"
                    ),
                ),
                ("version", models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="runs.version")),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Fork",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "benchmark",
                    models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="benchmarks.benchmark"),
                ),
                (
                    "publication",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="publishing.publication"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Appearance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(db_index=True, max_length=200)),
                ("line", models.JSONField()),
                (
                    "publication",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="appearances",
                        to="publishing.publication",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Announcement",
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
                    "entry",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to="runs.catalogueentry"
                    ),
                ),
                (
                    "publication",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to="publishing.publication"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Follower",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("email", models.EmailField(max_length=254)),
                ("asked_at", models.DateTimeField(help_text="When a confirmation was last sent.")),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("confirm_token", models.CharField(max_length=40, unique=True)),
                ("unsubscribe_token", models.CharField(max_length=40, unique=True)),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="followers", to="publishing.page"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("page", "email"), name="follows_once")],
            },
        ),
        migrations.CreateModel(
            name="Contribution",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("handle", models.CharField(help_text="That it was signed under.", max_length=40)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("document", models.CharField(max_length=64)),
                ("contributed_at", models.DateTimeField()),
                ("is_ranked", models.BooleanField(default=False, help_text="By the choice of the page's creator.")),
                ("withdrawn_at", models.DateTimeField(null=True)),
                ("taken_down_at", models.DateTimeField(null=True)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="contributions", to="runs.version"
                    ),
                ),
                (
                    "publication",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="contributions",
                        to="publishing.publication",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("withdrawn_at", None)), fields=("version",), name="contributed_once"
                    )
                ],
            },
        ),
    ]
