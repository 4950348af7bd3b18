from django.apps import AppConfig


class MailConfig(AppConfig):
    name = "fullbench.mail"

    def ready(self) -> None:
        from fullbench import hooks
        from fullbench.jobs import kinds
        from fullbench.mail import delivery, outbox
        from fullbench.mail.models import Email

        kinds.register(kinds.JobKind(Email, "quick", delivery.work, delivery.give_up, order=("is_bulk", "pk")))
        hooks.on_sweep.append(outbox.forget_old)
