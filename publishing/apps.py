"""Registers publishing's steps, panels, jobs and data with the hooks of `fullbench`."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class PublishingConfig(AppConfig):
    name = "publishing"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.jobs import kinds
        from publishing.actions import personal_data, publications, steps, summaries
        from publishing.community import announcements, followers, fork_checks
        from publishing.models import Announcement, Contribution, Publication, PublishedMember, Refresh
        from publishing.pages import panels
        from publishing.refreshing import schedules
        from publishing.signing import keyring

        # The creator's pages.
        hooks.later_steps.append(steps.publish_step)
        hooks.panels["version-top"].append(panels.signed_ranking_panel)
        hooks.panels["version"] += [panels.publish_panel, panels.contribute_panel]
        hooks.panels["start-run"].append(panels.too_few_tasks_panel)
        hooks.panels["suite"].append(panels.suite_panel)
        hooks.settings_pages.append(("Creator profile", "creator-profile"))
        hooks.run_warnings.append(fork_checks.run_warnings)
        hooks.after_unranking.append(publications.signed_ranking_notice)

        # Background work.
        kinds.register(kinds.JobKind(Announcement, kinds.Lane.QUICK, announcements.send_announcement))
        kinds.register(kinds.JobKind(Refresh, kinds.Lane.QUICK, schedules.run_refresh, schedules.mail_failure))
        hooks.on_sweep.append(schedules.queue_due_refreshes)
        hooks.on_new_model.append(announcements.announce_model)
        hooks.on_sweep.append(followers.delete_unconfirmed)
        post_migrate.connect(summaries.refresh_after_migrating, sender=self)
        # The sweep does it too, in case the process that migrated was stopped before it got that far.
        hooks.on_sweep.append(summaries.refresh_outdated_summaries)

        # Personal data.
        hooks.account_data.append(personal_data.account_data)
        hooks.workspace_data.append(personal_data.workspace_data)
        hooks.on_workspace_deletion.append(personal_data.erase_workspace)
        hooks.on_account_deletion.append(personal_data.erase_account)

        # Backups and `fullbench doctor`.
        hooks.secret_checks.append(keyring.check_signing_key)
        hooks.stored_files.append(lambda: Publication.objects.values_list("document", flat=True))
        hooks.stored_files.append(lambda: Contribution.objects.values_list("document", flat=True))
        hooks.stored_files.append(lambda: PublishedMember.objects.values_list("document", flat=True))
