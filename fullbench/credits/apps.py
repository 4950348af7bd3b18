"""The Django app that holds the ledger."""

from django.apps import AppConfig


class CreditsConfig(AppConfig):
    name = "fullbench.credits"
