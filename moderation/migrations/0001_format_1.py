"""Creates the tables as format 1 has them. A database or a backup of format 1 knows the names in `replaces`."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    replaces = [("moderation", "0001_initial"), ("moderation", "0002_community"), ("moderation", "0003_community")]

    dependencies = [
        ("publishing", "0001_format_1"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("released", "released a version"),
                            ("declined", "declined a version"),
                            ("dismissed", "dismissed a report"),
                            ("took_down", "took down"),
                            ("upheld", "upheld a takedown"),
                            ("restored", "restored"),
                        ],
                        max_length=20,
                    ),
                ),
                ("subject", models.CharField(max_length=200)),
                ("why", models.TextField()),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="publishing.page"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "permissions": [("decide", "Can review, dismiss, take down and restore")],
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="Takedown",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "category",
                    models.CharField(
                        choices=[
                            ("copyright", "Copyright"),
                            ("trademark", "Trademark"),
                            ("privacy", "Privacy"),
                            ("defamation", "Defamation"),
                            ("illegal", "Illegal content"),
                            ("spam", "Spam"),
                            ("disputed", "Disputed result (for model providers)"),
                            ("other", "Other"),
                        ],
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("reasons", models.TextField()),
                ("lifted_at", models.DateTimeField(null=True)),
                (
                    "contribution",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publishing.contribution",
                    ),
                ),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="publishing.page"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "category",
                    models.CharField(
                        choices=[
                            ("copyright", "Copyright"),
                            ("trademark", "Trademark"),
                            ("privacy", "Privacy"),
                            ("defamation", "Defamation"),
                            ("illegal", "Illegal content"),
                            ("spam", "Spam"),
                            ("disputed", "Disputed result (for model providers)"),
                            ("other", "Other"),
                        ],
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("description", models.TextField()),
                ("email", models.EmailField(blank=True, help_text="Never shown to the page's owner.", max_length=254)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("dismissed", "Dismissed"), ("upheld", "Led to a takedown")],
                        db_index=True,
                        default="open",
                        max_length=10,
                    ),
                ),
                (
                    "contribution",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="publishing.contribution",
                    ),
                ),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="publishing.page"
                    ),
                ),
                (
                    "takedown",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reports",
                        to="moderation.takedown",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="Appeal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("upheld", "The takedown was upheld"), ("restored", "Restored")],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("answer", models.TextField(blank=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "takedown",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="appeals", to="moderation.takedown"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "default_permissions": ["view"],
            },
        ),
        migrations.AddConstraint(
            model_name="takedown",
            constraint=models.UniqueConstraint(
                condition=models.Q(("contribution", None), ("lifted_at", None)),
                fields=("page",),
                name="one_takedown_a_page",
            ),
        ),
        migrations.AddConstraint(
            model_name="takedown",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lifted_at", None)), fields=("contribution",), name="one_takedown_a_contribution"
            ),
        ),
        migrations.AddConstraint(
            model_name="appeal",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("takedown",), name="one_open_appeal"
            ),
        ),
    ]
