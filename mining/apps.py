from django.apps import AppConfig


class MiningConfig(AppConfig):
    name = "mining"

    def ready(self) -> None:
        from fullbench import registry
        from fullbench.jobs import kinds
        from mining import mirrors, models, passes, sources

        kinds.register(kinds.Kind(models.MiningRun, "quick", passes.work))
        registry.chores.append(sources.queue_weekly_runs)
        registry.doctor_checks.append(mirrors.examine)
