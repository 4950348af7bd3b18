from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "benchmarks.runs"

    def ready(self) -> None:
        from benchmarks.runs import attempts, credentials, freezing, models, probing
        from fullbench.jobs.kinds import Kind, register

        register(Kind(models.ControlCheck, "sandbox", freezing.work, give_up=freezing.seal_if_checked))
        register(Kind(models.Probe, "sandbox", probing.work, give_up=probing.give_up, able=credentials.held_here))
        register(Kind(models.Attempt, "sandbox", attempts.work, attempts.give_up, attempts.able, order=("turn", "pk")))
