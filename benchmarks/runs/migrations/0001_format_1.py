"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [
        ("runs", "0001_initial"),
        ("runs", "0002_initial"),
        ("runs", "0003_initial"),
        ("runs", "0004_catalogue"),
        ("runs", "0005_money"),
        ("runs", "0006_catalogue"),
        ("runs", "0007_kernel"),
        ("runs", "0008_private"),
        ("runs", "0009_exchange"),
        ("runs", "0010_evaluation_notes"),
    ]

    dependencies = [
        ("benchmarks", "0001_format_1"),
        ("tasks", "0001_format_1"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Entrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key_variable",
                    models.TextField(
                        blank=True, help_text="Where a worker finds each provider's key, with spaces between."
                    ),
                ),
                ("key_is_stored", models.BooleanField(default=False, help_text="The workspace's key is used instead.")),
                ("prices", models.JSONField()),
                ("earlier_prices", models.JSONField(default=list, help_text="Those of a pipeline's other steps.")),
                ("cutoff", models.CharField(blank=True, max_length=10)),
                ("cutoff_source", models.URLField(blank=True)),
                ("unranked_by_owner", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Setup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("data", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="CatalogueEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "provider",
                    models.CharField(
                        choices=[
                            ("openai", "OpenAI"),
                            ("anthropic", "Anthropic"),
                            ("openrouter", "OpenRouter"),
                            ("copilot", "GitHub Copilot"),
                            ("bedrock", "Amazon Bedrock"),
                            ("azure", "Azure OpenAI"),
                            ("compatible", "A compatible endpoint"),
                        ],
                        max_length=40,
                    ),
                ),
                (
                    "endpoint",
                    models.CharField(blank=True, help_text="For a compatible endpoint: its address.", max_length=300),
                ),
                ("model", models.CharField(help_text="Its full id, as the provider's API takes it.", max_length=200)),
                (
                    "clients",
                    models.JSONField(
                        blank=True, default=list, help_text='Those that public runs offer it in, such as ["codex"].'
                    ),
                ),
                (
                    "effort",
                    models.CharField(
                        blank=True,
                        max_length=20,
                        validators=[django.core.validators.RegexValidator("^[a-z]+\\Z", "Such as high.")],
                    ),
                ),
                (
                    "upstream",
                    models.CharField(
                        blank=True, help_text="For OpenRouter: the slug of the one provider.", max_length=80
                    ),
                ),
                (
                    "input_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="US dollars for a million tokens. Leave it empty if unknown.",
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "cache_read_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "cache_write_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "cache_write_hour_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="For a cache that lasts an hour.",
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "long_after",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="A request with more prompt tokens than this takes the prices below.",
                        null=True,
                    ),
                ),
                (
                    "long_input_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "long_cache_read_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "long_cache_write_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "long_cache_write_hour_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "long_output_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=12,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "cutoff",
                    models.CharField(
                        blank=True,
                        help_text="The training cutoff, only if it is documented.",
                        max_length=10,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^2\\d{3}-(0[1-9]|1[0-2])(-[0-3]\\d)?\\Z", "Write YYYY-MM or YYYY-MM-DD."
                            )
                        ],
                    ),
                ),
                ("cutoff_source", models.URLField(blank=True)),
                (
                    "offer",
                    models.CharField(
                        blank=True, help_text="The plan or terms that these prices are of.", max_length=200
                    ),
                ),
                (
                    "terms_checked",
                    models.DateField(blank=True, help_text="Changing either makes another setup.", null=True),
                ),
                (
                    "access_class",
                    models.CharField(
                        blank=True,
                        choices=[("api_key", "API key"), ("subscription", "subscription"), ("free_tier", "free tier")],
                        default="api_key",
                        help_text="Public runs take only API keys.",
                        max_length=20,
                    ),
                ),
                ("offer_quotas", models.CharField(blank=True, help_text="Such as: 50 requests a day.", max_length=300)),
                ("offer_source", models.URLField(blank=True, help_text="Where the offer is documented.")),
                ("is_withdrawn", models.BooleanField(default=False, help_text="The offer is no longer available.")),
            ],
            options={
                "verbose_name_plural": "catalogue entries",
                "ordering": ["provider", "model"],
                "constraints": [
                    models.UniqueConstraint(fields=("provider", "model", "endpoint"), name="one_entry_a_model"),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("cutoff", ""), models.Q(("cutoff_source", ""), _negated=True), _connector="OR"
                        ),
                        name="cutoff_has_source",
                        violation_error_message="A cutoff needs the source that documents it.",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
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
                ("arm", models.CharField(max_length=1)),
                ("repetition", models.PositiveSmallIntegerField()),
                (
                    "turn",
                    models.BigIntegerField(
                        default=0, help_text="Its place in the queue, which workspaces share evenly."
                    ),
                ),
                (
                    "quota_month",
                    models.DateField(db_index=True, help_text="Whose quota it takes, by its first day.", null=True),
                ),
                ("outcome", models.CharField(blank=True, max_length=20)),
                ("verdict", models.JSONField(null=True)),
                (
                    "cell",
                    models.CharField(
                        blank=True, db_index=True, help_text="In an evaluation: its identity.", max_length=64
                    ),
                ),
                (
                    "reserved_microdollars",
                    models.BigIntegerField(default=0, help_text="Its share of the budget while it runs."),
                ),
                (
                    "reused",
                    models.ForeignKey(
                        help_text="Whose verdict it has.",
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="reuses",
                        to="runs.attempt",
                    ),
                ),
                (
                    "entrant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="attempts", to="runs.entrant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Probe",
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
                    "key_variable",
                    models.TextField(
                        blank=True, help_text="Where a worker finds each provider's key, with spaces between."
                    ),
                ),
                ("key_is_stored", models.BooleanField(default=False, help_text="The workspace's key is used instead.")),
                ("prices", models.JSONField()),
                ("earlier_prices", models.JSONField(default=list, help_text="Those of a pipeline's other steps.")),
                ("cap_microdollars", models.BigIntegerField()),
                (
                    "entrant",
                    models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, to="runs.entrant"),
                ),
                ("setup", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="runs.setup")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ProbeTry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("epoch", models.PositiveIntegerField()),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("traffic", models.JSONField(null=True)),
                ("microdollars", models.BigIntegerField(null=True)),
                ("milliseconds", models.BigIntegerField(null=True)),
                ("stopped", models.CharField(blank=True, max_length=10)),
                ("transcript", models.CharField(blank=True, max_length=64)),
                ("log", models.CharField(blank=True, max_length=64)),
                ("patch", models.CharField(blank=True, max_length=64)),
                (
                    "cut_after",
                    models.CharField(
                        blank=True, help_text="The step after which a pipeline ended early.", max_length=60
                    ),
                ),
                ("patch_absent", models.CharField(blank=True, max_length=10)),
                ("loss", models.CharField(blank=True, default="interrupted", max_length=20)),
                (
                    "probe",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tries", to="runs.probe"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("repetitions", models.PositiveSmallIntegerField()),
                ("budget_microdollars", models.BigIntegerField(null=True)),
                ("idempotency_key", models.CharField(blank=True, max_length=200)),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("card", models.JSONField(help_text="How it compares with its tasks' run-reference.toml.", null=True)),
                ("resumed_at", models.DateTimeField(null=True)),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="entrant",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="entrants", to="runs.run"
            ),
        ),
        migrations.AddField(
            model_name="entrant",
            name="setup",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="runs.setup"),
        ),
        migrations.CreateModel(
            name="Try",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("epoch", models.PositiveIntegerField()),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("traffic", models.JSONField(null=True)),
                ("microdollars", models.BigIntegerField(null=True)),
                ("milliseconds", models.BigIntegerField(null=True)),
                ("stopped", models.CharField(blank=True, max_length=10)),
                ("transcript", models.CharField(blank=True, max_length=64)),
                ("log", models.CharField(blank=True, max_length=64)),
                ("patch", models.CharField(blank=True, max_length=64)),
                (
                    "cut_after",
                    models.CharField(
                        blank=True, help_text="The step after which a pipeline ended early.", max_length=60
                    ),
                ),
                ("patch_absent", models.CharField(blank=True, max_length=10)),
                ("loss", models.CharField(blank=True, default="interrupted", max_length=20)),
                ("backend", models.CharField(max_length=20)),
                ("image_digest", models.CharField(max_length=64)),
                ("attestation", models.JSONField()),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tries", to="runs.attempt"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="attempt",
            name="graded",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="runs.try"
            ),
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(null=True)),
                (
                    "evaluation",
                    models.CharField(
                        blank=True,
                        help_text="With this it is one run's choice of tasks, and never gets a number.",
                        max_length=60,
                    ),
                ),
                ("frozen_at", models.DateTimeField(null=True)),
                ("refusal", models.TextField(blank=True, help_text="Why it never got a number.")),
                ("content_digest", models.CharField(max_length=64)),
                ("agent_seconds", models.PositiveIntegerField()),
                ("since", models.DateField()),
                ("until", models.DateField()),
                ("commits", models.PositiveIntegerField(help_text="In the window, eligible or not.")),
                ("ineligible", models.JSONField(help_text="How many, by reason.")),
                (
                    "exclusions",
                    models.JSONField(help_text="Each eligible commit that is left out: its sha, code and reason."),
                ),
                ("late_exclusions", models.PositiveIntegerField(help_text="Made after the task was first run.")),
                ("late_edits", models.PositiveIntegerField(help_text="Made after the task was first run.")),
                (
                    "benchmark",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="benchmarks.benchmark"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="runs.version"
            ),
        ),
        migrations.CreateModel(
            name="ControlCheck",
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
                ("ref", models.CharField(max_length=64)),
                ("wrong", models.TextField(blank=True)),
                ("revision", models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, to="tasks.revision")),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="control_checks", to="runs.version"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="VersionTask",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ref", models.CharField(help_text="Its name in pages and snapshots.", max_length=64)),
                (
                    "imported_digest",
                    models.CharField(blank=True, help_text="Of the folder or line that it came from.", max_length=71),
                ),
                ("public_date", models.DateField()),
                (
                    "public_date_origin",
                    models.CharField(blank=True, help_text="If empty, it is the commit's.", max_length=20),
                ),
                ("spec_origin", models.CharField(max_length=20)),
                ("strength", models.PositiveSmallIntegerField(null=True)),
                ("revision", models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, to="tasks.revision")),
                (
                    "task",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="frozen", to="tasks.task"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="runs.version"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="probe",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.versiontask"
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="attempts", to="runs.versiontask"
            ),
        ),
        migrations.AddConstraint(
            model_name="entrant",
            constraint=models.UniqueConstraint(fields=("run", "setup"), name="each_setup_once"),
        ),
        migrations.AddConstraint(
            model_name="try",
            constraint=models.UniqueConstraint(fields=("attempt", "epoch"), name="one_try_a_claim"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("benchmark", "number"), name="one_version_a_number"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("version", "number"), name="one_run_a_number"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("version", "idempotency_key"),
                name="one_run_an_order",
            ),
        ),
        migrations.AddConstraint(
            model_name="versiontask",
            constraint=models.UniqueConstraint(fields=("version", "ref"), name="one_task_a_ref"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["state", "turn"], name="attempts_in_turn"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                fields=("entrant", "task", "arm", "repetition"), name="each_attempt_once"
            ),
        ),
    ]
