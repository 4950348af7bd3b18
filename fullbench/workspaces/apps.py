"""The Django app that holds users and workspaces."""

from django.apps import AppConfig


class WorkspacesConfig(AppConfig):
    name = "fullbench.workspaces"
