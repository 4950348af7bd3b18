"""Staff can look at everything published, and change only a workspace's quota."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from fullbench.credits import ledger
from fullbench.workspaces.models import Workspace
from publishing.models import Page, Publication

admin.site.site_header = admin.site.site_title = "Fullbench staff"


class ReadOnly(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Workspace)
class WorkspaceAdmin(ReadOnly):
    list_display = ["name", "kind", "balance", "monthly_attempts", "created_at"]
    readonly_fields = ["name", "kind", "is_local", "balance"]
    search_fields = ["name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_change_permission(self, request, obj)

    def balance(self, workspace: Workspace) -> int:
        return ledger.balance(workspace)


admin.site.register(Page, ReadOnly, list_display=["address", "title"], search_fields=["address", "title"])
admin.site.register(Publication, ReadOnly, list_display=["page", "number", "published_at", "digest"])
