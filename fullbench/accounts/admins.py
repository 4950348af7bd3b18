"""Gives a site its first member of staff.

Only `fullbench admin` calls this module, so using it requires a shell on the site's machine.
"""

from allauth.account.models import EmailAddress
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import User


@transaction.atomic
def make_admin(typed_email: str, password: str) -> User:
    """Makes the account with this email address an active superuser, creating the account if needed, and returns it.

    Sets the account's password, and marks the email address as confirmed. Refuses an invalid address or a weak
    password.
    """
    email = typed_email.strip().lower()
    try:
        validate_email(email)
        validate_password(password)
    except ValidationError as error:
        raise Refusal(Code.BAD_ACCOUNT, " ".join(error.messages)) from error
    user = User.objects.filter(email=email).first() or User(email=email)
    user.is_staff = user.is_superuser = user.is_active = True
    user.set_password(password)
    user.save()
    EmailAddress.objects.update_or_create(user=user, email=email, defaults={"verified": True, "primary": True})
    return user
