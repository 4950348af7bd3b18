from django.apps import AppConfig


class MiningConfig(AppConfig):
    name = "mining"

    def ready(self) -> None:
        from fullbench import registry
        from fullbench.jobs import kinds
        from mining import models, passes, placing, remotes, sources

        fits = placing.fitting("source", reads_repository=True, runs_sandboxes=False)
        kinds.register(kinds.Kind(models.MiningRun, "quick", passes.work, fits=fits))
        registry.on_restore.append(sources.follow_restore)
        registry.chores.append(sources.queue_weekly_runs)
        registry.chores.append(sources.forget_old_runs)
        registry.doctor_checks.append(remotes.examine)
