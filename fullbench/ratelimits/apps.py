"""Registers the cleanup of old rate-limit counts and old form submissions."""

from django.apps import AppConfig


class RateLimitsConfig(AppConfig):
    name = "fullbench.ratelimits"
    label = "limits"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.ratelimits import allowances, duplicate_forms

        hooks.on_sweep += [allowances.delete_old_allowances, duplicate_forms.delete_old_submissions]
