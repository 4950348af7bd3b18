from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ModerationConfig(AppConfig):
    name = "moderation"

    def ready(self) -> None:
        from fullbench import hooks
        from moderation import moderators, pages, personal_data

        hooks.panels["version-top"].append(pages.panel)
        hooks.account_data.append(personal_data.of_account)
        hooks.on_account_deletion.append(personal_data.erase_account)
        post_migrate.connect(moderators.keep_group, sender=self)
