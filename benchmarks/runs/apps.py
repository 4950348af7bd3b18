from typing import Any

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "benchmarks.runs"

    def ready(self) -> None:
        from benchmarks.runs import attempts, catalogue, credentials, freezing, models, probing
        from benchmarks.tasks import drafting
        from fullbench.jobs.kinds import Kind, register
        from mining.placing import fitting
        from sandboxes import environments

        def placed(revision: str) -> dict[str, Any]:
            prefers = (f"{revision}__environment", environments.is_cached)
            return {"fits": fitting(f"{revision}__benchmark__source"), "prefers": prefers}

        drafting.price_sources.append(catalogue.prices_of)
        by_task = placed("task__revision")
        register(Kind(models.ControlCheck, "sandbox", freezing.work, freezing.seal_if_checked, **placed("revision")))
        register(Kind(models.Probe, "sandbox", probing.work, probing.give_up, credentials.held_here, **by_task))
        register(
            Kind(models.Attempt, "sandbox", attempts.work, attempts.give_up, attempts.able, ("turn", "pk"), **by_task)
        )
