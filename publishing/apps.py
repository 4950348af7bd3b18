from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PublishingConfig(AppConfig):
    name = "publishing"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.jobs import kinds
        from publishing import upgrading
        from publishing.actions import personal_data, steps
        from publishing.community import announcements, followers, fork_checks
        from publishing.models import Announcement, Contribution, Publication
        from publishing.pages import contribute, publish
        from publishing.signing import keyring

        hooks.later_steps.append(steps.publish_step)
        hooks.panels["version"] += [publish.panel, contribute.panel]
        hooks.panels["start-run"].append(publish.warning)
        hooks.settings_pages.append(("Creator profile", "creator-profile"))
        post_migrate.connect(upgrading.after_migrating, sender=self)
        # In case the process that migrated was stopped before it got that far.
        hooks.on_sweep.append(upgrading.catch_up)
        hooks.on_sweep.append(followers.delete_unconfirmed)
        hooks.secret_checks.append(keyring.check_signing_key)
        hooks.run_warnings.append(fork_checks.cautions)
        hooks.after_unranking.append(publish.ranking_that_stands)
        hooks.panels["version-top"].append(publish.ranking_notice)
        hooks.account_data.append(personal_data.account_data)
        hooks.workspace_data.append(personal_data.workspace_data)
        hooks.on_workspace_deletion.append(personal_data.erase_workspace)
        hooks.on_account_deletion.append(personal_data.erase_account)
        hooks.on_new_model.append(announcements.announce_model)
        hooks.stored_files.append(lambda: Publication.objects.values_list("document", flat=True))
        hooks.stored_files.append(lambda: Contribution.objects.values_list("document", flat=True))
        kinds.register(kinds.JobKind(Announcement, "quick", announcements.send_announcement))
