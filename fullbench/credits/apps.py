from django.apps import AppConfig


class CreditsConfig(AppConfig):
    name = "fullbench.credits"
