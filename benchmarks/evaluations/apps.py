"""Adds the page of synced runs to a workspace's settings."""

from django.apps import AppConfig


class EvaluationsConfig(AppConfig):
    name = "benchmarks.evaluations"

    def ready(self) -> None:
        from fullbench import hooks

        hooks.settings_pages.append(("Synced runs", "synced-runs"))
