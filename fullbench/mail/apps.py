"""Registers the job that sends mail, and the cleanup of sent mail."""

from django.apps import AppConfig


class MailConfig(AppConfig):
    name = "fullbench.mail"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.jobs.kinds import JobKind, Lane, register
        from fullbench.mail import delivery, outbox
        from fullbench.mail.models import Email

        register(JobKind(Email, Lane.QUICK, delivery.send, delivery.give_up, order=("is_bulk", "pk")))
        hooks.on_sweep.append(outbox.delete_old_emails)
