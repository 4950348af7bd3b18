from django.apps import AppConfig


class PublishingConfig(AppConfig):
    name = "publishing"

    def ready(self) -> None:
        from fullbench import registry
        from publishing import steps

        registry.steps.append(steps.publish)
