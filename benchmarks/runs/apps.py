from typing import Any

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "benchmarks.runs"

    def ready(self) -> None:
        from benchmarks.runs import catalogue, models
        from benchmarks.runs.execution import attempt_job, probe_job
        from benchmarks.runs.setups import credentials
        from benchmarks.runs.versions import freezer
        from benchmarks.tasks.specs import drafters
        from fullbench.jobs.kinds import JobKind, register
        from mining.placement import job_filter
        from sandboxes.builds import environments

        def placed(revision: str) -> dict[str, Any]:
            prefers = (f"{revision}__environment", environments.is_cached)
            return {"fits": job_filter(f"{revision}__benchmark__source"), "prefers": prefers}

        drafters.price_lookups.append(catalogue.prices_of)
        by_task = placed("task__revision")
        register(
            JobKind(
                models.ControlCheck,
                "sandbox",
                freezer.run_control_check,
                freezer.number_version_if_checked,
                **placed("revision"),
            )
        )
        register(
            JobKind(
                models.Probe,
                "sandbox",
                probe_job.run_probe,
                probe_job.give_up,
                credentials.keys_available_here,
                **by_task,
            )
        )
        register(
            JobKind(
                models.Attempt,
                "sandbox",
                attempt_job.run_attempt,
                attempt_job.give_up,
                attempt_job.runnable_here,
                ("turn", "pk"),
                **by_task,
            )
        )
