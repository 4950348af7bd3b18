"""Connects the sign-up rules and the revoking of API tokens to their signals."""

from django.apps import AppConfig
from django.db.models.signals import pre_save


class AccountsConfig(AppConfig):
    name = "fullbench.accounts"

    def ready(self) -> None:
        from allauth.account import signals

        from fullbench.accounts import sign_up
        from fullbench.workspaces import api_tokens
        from fullbench.workspaces.models import User

        signals.email_confirmed.connect(sign_up.on_address_confirmed)
        signals.password_reset.connect(api_tokens.on_password_reset)
        pre_save.connect(sign_up.before_saving_user, sender=User)
