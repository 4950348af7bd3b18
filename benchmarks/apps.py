"""Registers this app's hooks when Django starts."""

from django.apps import AppConfig


class BenchmarksConfig(AppConfig):
    name = "benchmarks"

    def ready(self) -> None:
        from benchmarks.lifecycle import cache_cleanup, delete, personal_data, stored_files
        from benchmarks.pages import quota
        from fullbench import hooks

        hooks.panels["billing"].append(quota.quota_panel)
        hooks.stored_files.append(stored_files.referenced_digests)
        hooks.cache_erasers.append(cache_cleanup.erase_deleted)
        hooks.account_data.append(personal_data.account_sections)
        hooks.workspace_data.append(personal_data.workspace_sections)
        hooks.on_workspace_deletion.append(delete.erase_workspace)
