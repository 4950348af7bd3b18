from django.apps import AppConfig
from django.core import checks


class OperationsConfig(AppConfig):
    name = "fullbench.operations"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.operations import models, secret_key
        from fullbench.operations.cleanup import retention
        from fullbench.operations.doctor import deployment, integrity
        from fullbench.workspaces import provider_keys

        checks.register(deployment.check, deploy=True)
        hooks.doctor_checks.append(integrity.examine)
        hooks.secret_checks.append(secret_key.examine)
        hooks.on_sweep.extend([models.forget_the_gone, *retention.CHORES])
        hooks.on_restore.append(provider_keys.follow_restore)
