"""Registers the cleanup of old A2A tasks."""

from django.apps import AppConfig


class AgentApiConfig(AppConfig):
    name = "fullbench.agent_api"
    label = "tools"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.agent_api import models

        hooks.on_sweep.append(models.delete_old_agent_tasks)
