"""Who gets an account whose address has not been confirmed yet.

Anyone can type anyone's address. So a new account has no password: the one that was typed waits in that browser's
session, and holds only if the address is confirmed there. Whoever confirms it elsewhere is asked to choose one.
"""

from typing import Any

from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress
from allauth.account.utils import user_pk_to_url_str
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.hashers import make_password
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from fullbench.workspaces.models import User

_SESSION_KEY = "sign_up"


def unconfirmed(email: str) -> QuerySet[User]:
    """Returns the account that was begun with this address, if nobody has confirmed or used it."""
    begun = User.objects.filter(email=email.lower(), emailaddress__verified=False)
    unused = begun.filter(last_login=None, memberships=None, is_staff=False)
    return unused.exclude(pk__in=EmailAddress.objects.filter(verified=True).values("user"))


def remember(request: HttpRequest, email: str, password: str | None) -> None:
    """Notes that this browser has signed up. With no password, it did so through GitHub."""
    request.session[_SESSION_KEY] = {"email": email.lower(), "password": password and make_password(password)}


def on_address_confirmed(request: HttpRequest, email_address: EmailAddress, **details: Any) -> None:
    """Gives a new account the way of signing in that this browser chose, and takes away any that another chose."""
    user = email_address.user
    if user.last_login:
        return
    chosen = request.session.pop(_SESSION_KEY, {})
    is_this_browsers = chosen.get("email") == email_address.email
    if is_this_browsers and not chosen["password"]:
        return
    SocialAccount.objects.filter(user=user).delete()
    if is_this_browsers and not user.has_usable_password():
        user.password = chosen["password"]
        user.save(update_fields=["password"])


def page_to_choose_a_password(user: User) -> str:
    """Returns its address, or nothing if the account has a way to sign in."""
    if user.last_login or user.has_usable_password() or SocialAccount.objects.filter(user=user).exists():
        return ""
    key = {"uidb36": user_pk_to_url_str(user), "key": default_token_generator.make_token(user)}
    return reverse("account_reset_password_from_key", kwargs=key)


def before_saving_a_user(instance: User, update_fields: frozenset[str] | None, **details: Any) -> None:
    """An unconfirmed account gives way to one that takes its address as the primary one."""
    if instance.pk and (update_fields is None or "email" in update_fields):
        unconfirmed(instance.email).exclude(pk=instance.pk).delete()
