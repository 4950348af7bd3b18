"""Registers the mining job, and this app's periodic work and doctor check."""

from django.apps import AppConfig


class MiningConfig(AppConfig):
    name = "mining"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.jobs import kinds
        from mining import miner, models, placement, sources
        from mining.git import remotes

        fits = placement.job_filter("source", reads_repository=True, runs_sandboxes=False)
        kinds.register(kinds.JobKind(models.MiningRun, kinds.Lane.QUICK, miner.run_mining, fits=fits))
        hooks.on_restore.append(sources.relocate_imported_sources)
        hooks.on_sweep.append(sources.queue_weekly_runs)
        hooks.on_sweep.append(sources.forget_old_runs)
        hooks.doctor_checks.append(remotes.check_mirror_setting)
