from django.apps import AppConfig


class LimitsConfig(AppConfig):
    name = "fullbench.ratelimits"
    label = "limits"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.ratelimits import allowances, duplicate_forms

        hooks.on_sweep += [allowances.forget_old, duplicate_forms.forget_old]
