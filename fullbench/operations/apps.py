"""Registers the operations app's checks, its periodic cleanup, and its step that runs after a backup is restored."""

from django.apps import AppConfig
from django.core import checks


class OperationsConfig(AppConfig):
    name = "fullbench.operations"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.operations import secret_key
        from fullbench.operations.cleanup import retention
        from fullbench.operations.doctor import basics, deployment, integrity
        from fullbench.workspaces import provider_keys

        checks.register(deployment.django_check, deploy=True)
        hooks.doctor_checks += [basics.check_basics, integrity.check_integrity]
        hooks.secret_checks.append(secret_key.check_key_file)
        hooks.on_sweep += retention.SWEEP_STEPS
        hooks.on_restore.append(provider_keys.reencrypt_after_restore)
