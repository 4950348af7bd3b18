"""The form and the adapters that make django-allauth follow Fullbench's rules. Django's settings name each class."""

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
from fullbench.workspaces.models import User


class SignUpForm(SignupForm):  # type: ignore[misc]
    """The sign-up form, which creates an account that has no password until its email address is confirmed.

    The typed password's hash waits in the browser's session. An unconfirmed account with the same email address is
    reused. If sign-up is by invitation, the form rejects an email address that has no invitation.
    """

    def clean_email(self) -> str:
        email = str(super().clean_email())
        if not sign_up.is_allowed(email):
            raise forms.ValidationError("Sign-up here is by invitation, and this address has none.")
        return email

    def try_save(self, request: HttpRequest) -> Any:
        email = self.cleaned_data["email"]
        # The password is taken out of the form's data, so that allauth makes an account that has none.
        sign_up.remember_in_session(request, email, self.cleaned_data.pop("password1"))
        if existing := sign_up.unconfirmed_accounts(email).first():
            return existing, None
        return super().try_save(request)


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    """The django-allauth adapter for accounts, which creates a user's personal workspace at sign-in if it is missing.

    It also sends a user who has just confirmed their email address, and has no way to sign in, to choose a password.
    """

    def login(self, request: HttpRequest, user: User) -> None:
        teams.ensure_personal(user)
        super().login(request, user)

    def get_email_verification_redirect_url(self, email_address: EmailAddress) -> str:
        default_url: str = super().get_email_verification_redirect_url(email_address)
        return sign_up.choose_password_url(email_address.user) or default_url

    def is_reauthentication_required(self, *, app: str, **details: Any) -> bool:
        """Returns whether the user must prove their identity again, which is never so if they have no way to do it.

        A user who signs in with the local sign-in link or with GitHub may have no password.
        """
        can_reauthenticate = self.get_reauthentication_methods(self.request.user)
        return bool(can_reauthenticate and super().is_reauthentication_required(app=app, **details))


class TwoFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """The allauth adapter for two-factor sign-in.

    It rewords the error for adding an email address while two-factor sign-in is on, to say what the user can do.
    """

    error_messages = DefaultMFAAdapter.error_messages | {
        "add_email_blocked": (
            "An address cannot be added while two-factor sign-in is on. "
            "Turn it off under Two-factor, add and confirm the address, and turn it on again."
        )
    }


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """The django-allauth adapter for signing in and signing up with GitHub.

    If sign-up is by invitation, a new user needs an invitation to an email address that GitHub has verified.
    """

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return settings.SIGN_UP == "open" or any(map(sign_up.is_allowed, _verified_addresses(sociallogin)))

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Deletes any unconfirmed account with an email address that GitHub has verified for the person signing in."""
        for email in _verified_addresses(sociallogin):
            sign_up.unconfirmed_accounts(email).exclude(pk=sociallogin.user.pk).delete()

    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> User:
        user: User = super().save_user(request, sociallogin, form)
        sign_up.remember_in_session(request, user.email, None)
        return user


def _verified_addresses(sociallogin: Any) -> list[str]:
    return [address.email for address in sociallogin.email_addresses if address.verified]
