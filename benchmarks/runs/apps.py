"""Registers the kinds of job that runs have: control checks, probes, attempts and added clients."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class RunsConfig(AppConfig):
    name = "benchmarks.runs"

    def ready(self) -> None:
        from benchmarks import credentials
        from benchmarks.runs import catalogue, models
        from benchmarks.runs.adding_clients import actions, job
        from benchmarks.runs.execution import attempt_job, probe_job, provider_checks
        from benchmarks.runs.setups import shipped_models
        from benchmarks.runs.versions import freezer
        from benchmarks.tasks.specs import drafters
        from fullbench import hooks
        from fullbench.jobs.kinds import JobKind, Lane, register
        from mining.placement import job_filter
        from sandboxes.builds import environments

        post_migrate.connect(shipped_models.fill_empty_catalogue, sender=self)
        drafters.price_lookups.append(catalogue.get_prices)
        hooks.stored_files.append(actions.stored_archives)
        hooks.on_workspace_deletion.append(actions.erase_workspace)
        hooks.settings_pages.append(("Agents", "agents"))
        hooks.provider_checks.append(provider_checks.check_provider)
        register(JobKind(models.AddedClient, Lane.SANDBOX, work=job.install_and_check))
        register(
            JobKind(
                models.ControlCheck,
                Lane.SANDBOX,
                work=freezer.run_control_check,
                give_up=freezer.number_version_if_checked,
                fits=job_filter("revision__benchmark__source"),
                prefers=("revision__environment", environments.is_cached),
            )
        )
        register(
            JobKind(
                models.Probe,
                Lane.SANDBOX,
                work=probe_job.run_probe,
                give_up=probe_job.give_up,
                able=credentials.keys_available_here,
                fits=job_filter("task__revision__benchmark__source"),
                prefers=("task__revision__environment", environments.is_cached),
            )
        )
        register(
            JobKind(
                models.Attempt,
                Lane.SANDBOX,
                work=attempt_job.run_attempt,
                give_up=attempt_job.give_up,
                able=attempt_job.runnable_here,
                order=("turn", "pk"),
                fits=job_filter("task__revision__benchmark__source"),
                prefers=("task__revision__environment", environments.is_cached),
            )
        )
