"""Registers the takedowns panel, the personal data hooks and the Moderators group."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ModerationConfig(AppConfig):
    name = "moderation"

    def ready(self) -> None:
        from fullbench import hooks
        from moderation import moderators, pages, personal_data

        hooks.panels["version-top"].append(pages.takedowns_panel)
        hooks.panels["suite-top"].append(pages.takedowns_panel)
        hooks.account_data.append(personal_data.account_sections)
        hooks.on_account_deletion.append(personal_data.erase_account)
        post_migrate.connect(moderators.ensure_group, sender=self)
