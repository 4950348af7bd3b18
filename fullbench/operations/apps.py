from django.apps import AppConfig
from django.core import checks


class OperationsConfig(AppConfig):
    name = "fullbench.operations"

    def ready(self) -> None:
        from fullbench import registry, secret_key
        from fullbench.operations import belonging, deploying, expiring, models
        from fullbench.workspaces import keys

        checks.register(deploying.check, deploy=True)
        registry.doctor_checks.append(belonging.examine)
        registry.secret_checks.append(secret_key.examine)
        registry.chores.extend([models.forget_the_gone, *expiring.CHORES])
        registry.on_restore.append(keys.follow_restore)
