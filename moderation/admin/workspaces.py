"""The admin page on which staff see workspaces and set their monthly quotas."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from fullbench.credits import ledger
from fullbench.workspaces.models import Workspace
from moderation.admin.base import ReadOnlyAdmin


@admin.register(Workspace)
class WorkspaceAdmin(ReadOnlyAdmin):
    """The list of workspaces, in which only the monthly quota can be changed."""

    list_display = ["workspace_label", "kind", "balance", "monthly_attempts", "created_at"]
    readonly_fields = ["workspace_label", "name", "kind", "is_local", "balance"]
    search_fields = ["name", "members__user__email"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        return super().get_queryset(request).prefetch_related("members__user")

    @admin.display(description="workspace", ordering="name")
    def workspace_label(self, workspace: Workspace) -> str:
        return workspace.label_for_staff()

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_change_permission(self, request, obj)

    def balance(self, workspace: Workspace) -> int:
        return ledger.balance(workspace)
