from django.apps import AppConfig


class LimitsConfig(AppConfig):
    name = "fullbench.limits"

    def ready(self) -> None:
        from fullbench import registry
        from fullbench.limits import counting, submissions

        registry.chores += [counting.forget_old, submissions.forget_old]
