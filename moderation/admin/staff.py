"""The admin pages that say who is staff, and list all that staff have done."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.http import HttpRequest

from fullbench.workspaces.models import User
from moderation.admin.base import ReadOnlyAdmin
from moderation.models import Decision


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    """The list of users. A superuser makes a moderator here, by making them staff in the Moderators group."""

    list_display = ["email", "is_staff", "is_active", "date_joined"]
    list_filter = ["is_staff", "groups"]
    search_fields = ["email"]
    fields = ["email", "is_active", "is_staff", "groups"]
    readonly_fields = ["email"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return isinstance(request.user, User) and request.user.is_superuser


admin.site.register(Decision, ReadOnlyAdmin, list_display=["at", "by", "kind", "subject", "why"], list_filter=["kind"])
admin.site.register(LogEntry, ReadOnlyAdmin, list_display=["action_time", "user", "content_type", "__str__"])
