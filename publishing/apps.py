from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PublishingConfig(AppConfig):
    name = "publishing"

    def ready(self) -> None:
        from fullbench import registry
        from fullbench.jobs import kinds
        from publishing import keyring, pages, personal_data, steps, upgrading
        from publishing.community import announcing, followers, matching
        from publishing.community import pages as community_pages
        from publishing.models import Announcement, Contribution, Publication

        registry.steps.append(steps.publish)
        registry.panels["version"] += [pages.panel, community_pages.panel]
        registry.panels["start-run"].append(pages.warning)
        registry.settings_pages.append(("Creator profile", "creator-profile"))
        post_migrate.connect(upgrading.after_migrating, sender=self)
        # In case the process that migrated was stopped before it got that far.
        registry.chores.append(upgrading.catch_up)
        registry.chores.append(followers.forget_unconfirmed)
        registry.secret_checks.append(keyring.examine)
        registry.cautions.append(matching.cautions)
        registry.after_unranking.append(pages.ranking_that_stands)
        registry.panels["version-top"].append(pages.ranking_notice)
        registry.account_data.append(personal_data.of_account)
        registry.workspace_data.append(personal_data.of_workspace)
        registry.on_workspace_deletion.append(personal_data.erase_workspace)
        registry.on_account_deletion.append(personal_data.erase_account)
        registry.on_new_model.append(announcing.announce_model)
        registry.stored_files.append(lambda: Publication.objects.values_list("document", flat=True))
        registry.stored_files.append(lambda: Contribution.objects.values_list("document", flat=True))
        kinds.register(kinds.Kind(Announcement, "quick", announcing.work))
