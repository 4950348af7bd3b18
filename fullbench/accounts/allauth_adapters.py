"""Our rules for django-allauth."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import SignupForm
from allauth.account.models import EmailAddress
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django import forms
from django.conf import settings
from django.http import HttpRequest

from fullbench.accounts import sign_up
from fullbench.workspaces import teams
from fullbench.workspaces.models import Invitation, User


def may_sign_up(email: str) -> bool:
    """Where sign-up is closed, an invitation still lets its person in."""
    return settings.SIGN_UP == "open" or Invitation.objects.open().filter(email=email.lower()).exists()


class SignUpForm(SignupForm):  # type: ignore[misc]
    def clean_email(self) -> str:
        if not may_sign_up(email := super().clean_email()):
            raise forms.ValidationError("Sign-up here is by invitation, and this address has none.")
        return str(email)

    def try_save(self, request: HttpRequest) -> Any:
        email = self.cleaned_data["email"]
        # The password is taken out, so that allauth makes an account that has none.
        sign_up.remember(request, email, self.cleaned_data.pop("password1"))
        if begun := sign_up.unconfirmed(email).first():
            return begun, None
        return super().try_save(request)


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def login(self, request: HttpRequest, user: User) -> None:
        teams.ensure_personal(user)
        super().login(request, user)

    def get_email_verification_redirect_url(self, email_address: EmailAddress) -> str:
        usual: str = super().get_email_verification_redirect_url(email_address)
        return sign_up.page_to_choose_a_password(email_address.user) or usual

    def is_reauthentication_required(self, *, app: str, **details: Any) -> bool:
        """Someone who came by the local link or by GitHub may have no password to give again."""
        can_reauthenticate = self.get_reauthentication_methods(self.request.user)
        return bool(can_reauthenticate and super().is_reauthentication_required(app=app, **details))


class TwoFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "add_email_blocked": (
            "An address cannot be added while two-factor sign-in is on. "
            "Turn it off under Two-factor, add and confirm the address, and turn it on again."
        )
    }


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        verified = (each.email for each in sociallogin.email_addresses if each.verified)
        return settings.SIGN_UP == "open" or any(map(may_sign_up, verified))

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """An unconfirmed account gives way to the person for whose address GitHub vouches."""
        for address in sociallogin.email_addresses:
            if address.verified:
                sign_up.unconfirmed(address.email).exclude(pk=sociallogin.user.pk).delete()

    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> User:
        user: User = super().save_user(request, sociallogin, form)
        sign_up.remember(request, user.email, None)
        return user
