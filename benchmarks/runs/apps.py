from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "benchmarks.runs"

    def ready(self) -> None:
        from benchmarks.runs import attempts, freezing, keys, models
        from fullbench.jobs import kinds

        kinds.register(kinds.Kind(models.ControlCheck, "sandbox", freezing.work, give_up=freezing.seal_if_checked))
        kinds.register(kinds.Kind(models.Attempt, "sandbox", attempts.work, give_up=attempts.give_up, able=keys.able))
