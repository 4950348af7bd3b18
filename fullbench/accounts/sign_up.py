"""Decides who may sign up, and who gets an account whose address has not been confirmed yet.

Anyone can type anyone's address. So a new account has no password: the one that was typed waits in that browser's
session, and is set only if the address is confirmed there. Whoever confirms it elsewhere is asked to choose one.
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
    """Returns whether an address may sign up. Where sign-up is closed, it needs an open invitation."""
    return settings.SIGN_UP == "open" or Invitation.objects.open().filter(email=email.lower()).exists()


def unconfirmed_accounts(email: str) -> QuerySet[User]:
    """Selects the account that was created with this address, if nobody has confirmed or used it."""
    unconfirmed = User.objects.filter(email=email.lower(), emailaddress__verified=False)
    unused = unconfirmed.filter(last_login=None, memberships=None, is_staff=False)
    return unused.exclude(pk__in=EmailAddress.objects.filter(verified=True).values("user"))


def remember_in_session(request: HttpRequest, email: str, password: str | None) -> None:
    """Notes that this browser has signed up, with a hash of its password. With no password, it used GitHub."""
    request.session[_SESSION_KEY] = {"email": email.lower(), "password": password and make_password(password)}


def on_address_confirmed(request: HttpRequest, email_address: EmailAddress, **signal_details: Any) -> None:
    """Gives a new account the way of signing in that this browser chose, and removes any that another chose."""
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
    """Deletes an unconfirmed account when another user makes its address their primary one."""
    if instance.pk and (update_fields is None or "email" in update_fields):
        unconfirmed_accounts(instance.email).exclude(pk=instance.pk).delete()
