from django.apps import AppConfig


class MiningConfig(AppConfig):
    name = "mining"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.jobs import kinds
        from mining import miner, models, placement, sources
        from mining.git import remotes

        fits = placement.job_filter("source", reads_repository=True, runs_sandboxes=False)
        kinds.register(kinds.JobKind(models.MiningRun, "quick", miner.run_mining, fits=fits))
        hooks.on_restore.append(sources.follow_restore)
        hooks.on_sweep.append(sources.queue_weekly_runs)
        hooks.on_sweep.append(sources.forget_old_runs)
        hooks.doctor_checks.append(remotes.examine)
