"""The Moderators group, which lets staff moderate and do nothing else."""

from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db import connection

GROUP = "Moderators"
PERMISSIONS = {
    "moderation": ["decide", "view_report", "view_takedown", "view_appeal", "view_decision"],
    "publishing": ["view_page", "view_publication", "view_contribution"],
}


def ensure_group(**signal_details: Any) -> None:
    """Creates the Moderators group and gives it its permissions, after `migrate` has run.

    A migration cannot do this, since Django creates permissions only after all migrations have been applied.
    """
    if Group._meta.db_table not in connection.introspection.table_names():
        return
    group, _ = Group.objects.get_or_create(name=GROUP)
    for app, names in PERMISSIONS.items():
        group.permissions.add(*Permission.objects.filter(content_type__app_label=app, codename__in=names))
