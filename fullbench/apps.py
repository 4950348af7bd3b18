from django.apps import AppConfig


class FullbenchConfig(AppConfig):
    name = "fullbench"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.operations.doctor import basics

        hooks.doctor_checks.append(basics.examine)
