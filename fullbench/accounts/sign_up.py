"""Decides who may sign up, and who gets an account whose email address has not been confirmed yet.

Anyone can type anyone's email address, so a new account has no password. The typed password waits in the session of the
browser that signed up, and is set only if the email address is confirmed in that browser. Whoever confirms the email
address in another browser is asked to choose a password.
"""

from typing import Any

from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress
from allauth.account.utils import user_pk_to_url_str
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from fullbench.workspaces.models import Invitation, User

_SESSION_KEY = "sign_up"


def is_allowed(email: str) -> bool:
    """Returns whether an email address may sign up. If sign-up is closed, the address needs an open invitation."""
    return settings.SIGN_UP == "open" or Invitation.objects.open().filter(email=email.lower()).exists()


def unconfirmed_accounts(email: str) -> QuerySet[User]:
    """Selects the account that was created with this email address, if nobody has confirmed or used the account."""
    unconfirmed = User.objects.filter(email=email.lower(), emailaddress__verified=False)
    unused = unconfirmed.filter(last_login=None, memberships=None, is_staff=False)
    return unused.exclude(pk__in=EmailAddress.objects.filter(verified=True).values("user"))


def remember_in_session(request: HttpRequest, email: str, password: str | None) -> None:
    """Stores in the browser's session the email address that is signing up, and a hash of the typed password.

    `password` is None if the person signed up with GitHub.
    """
    request.session[_SESSION_KEY] = {"email": email.lower(), "password": password and make_password(password)}


def on_address_confirmed(request: HttpRequest, email_address: EmailAddress, **signal_details: Any) -> None:
    """Decides how a new account can be signed in to, once its email address has been confirmed.

    If the confirming browser is the one that signed up, the account gets the password or keeps the GitHub link that was
    chosen there. Any other GitHub link is removed, since a stranger may have made it.
    """
    user = email_address.user
    if user.last_login:
        return
    remembered = request.session.pop(_SESSION_KEY, {})
    signed_up_here = remembered.get("email") == email_address.email
    if signed_up_here and not remembered["password"]:
        return
    SocialAccount.objects.filter(user=user).delete()
    if signed_up_here and not user.has_usable_password():
        user.password = remembered["password"]
        user.save(update_fields=["password"])


def choose_password_url(user: User) -> str:
    """Returns the URL at which a user can choose a first password, or "" if they already have a way to sign in."""
    if user.last_login or user.has_usable_password() or SocialAccount.objects.filter(user=user).exists():
        return ""
    arguments = {"uidb36": user_pk_to_url_str(user), "key": default_token_generator.make_token(user)}
    return reverse("account_reset_password_from_key", kwargs=arguments)


def before_saving_user(instance: User, update_fields: frozenset[str] | None, **signal_details: Any) -> None:
    """Before an existing user is saved, deletes any other unconfirmed account that has their primary email address.

    Does nothing for a new user, or if `update_fields` leaves out `email`.
    """
    if instance.pk and (update_fields is None or "email" in update_fields):
        unconfirmed_accounts(instance.email).exclude(pk=instance.pk).delete()
