"""Whoever typed an address that is not confirmed yet may not be its owner, so their password no longer holds."""

from typing import Any

from django.contrib.auth.hashers import make_password
from django.db import migrations


def forget_passwords(apps: Any, editor: Any) -> None:
    begun = apps.get_model("workspaces", "User").objects.filter(emailaddress__verified=False)
    confirmed = apps.get_model("account", "EmailAddress").objects.filter(verified=True).values("user")
    unused = begun.filter(last_login=None, is_staff=False).exclude(pk__in=confirmed)
    unused.update(password=make_password(None))


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0003_removals_and_deletions"), ("account", "0001_initial")]

    operations = [migrations.RunPython(forget_passwords, migrations.RunPython.noop)]
