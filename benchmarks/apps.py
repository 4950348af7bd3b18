from django.apps import AppConfig


class BenchmarksConfig(AppConfig):
    name = "benchmarks"

    def ready(self) -> None:
        from benchmarks import deleting, downloads, erasing, stored
        from benchmarks.pages import quota
        from fullbench import registry

        registry.panels["billing"].append(quota.panel)
        registry.stored_files.append(stored.digests)
        registry.cache_erasers.append(erasing.erase_deleted)
        registry.account_data.append(downloads.of_account)
        registry.workspace_data.append(downloads.of_workspace)
        registry.on_workspace_deletion.append(deleting.erase_workspace)
