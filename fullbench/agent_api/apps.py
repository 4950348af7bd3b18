from django.apps import AppConfig


class ToolsConfig(AppConfig):
    name = "fullbench.agent_api"
    label = "tools"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.agent_api import models

        hooks.on_sweep.append(models.forget_old)
