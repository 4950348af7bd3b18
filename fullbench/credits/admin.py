"""The admin page on which staff read the ledger and add grants to it."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from fullbench.credits import ledger
from fullbench.credits.models import Entry
from fullbench.errors import Refusal
from fullbench.workspaces.models import User, Workspace


class WorkspaceChoice(forms.ModelChoiceField[Workspace]):
    """A form field for choosing a workspace. Each choice names the workspace's owner, since names are not unique."""

    def label_from_instance(self, obj: Workspace) -> str:
        return obj.label_for_staff()


class GrantForm(forms.ModelForm[Entry]):
    """The form with which staff give a workspace credits or take credits back. The balance may not go below 0."""

    workspace = WorkspaceChoice(
        Workspace.objects.filter(deleted_at=None).prefetch_related("members__user").order_by("name", "pk")
    )
    amount = forms.IntegerField(min_value=-(10**12), max_value=10**12, help_text="Below zero takes credits back.")

    class Meta:
        model = Entry
        fields = ["workspace", "amount", "subject"]

    def clean(self) -> None:
        if workspace := self.cleaned_data.get("workspace"):
            # The admin validates and saves in one transaction, so the lock holds until the grant is made.
            workspace.lock()
            try:
                ledger.require_balance(workspace, -self.cleaned_data.get("amount", 0))
            except Refusal as refusal:
                self.add_error("amount", refusal.message)


@admin.register(Entry)
class EntryAdmin(admin.ModelAdmin[Entry]):
    """The ledger in the admin. An entry can be added, but never changed or deleted."""

    form = GrantForm
    list_display = ["created_at", "workspace_label", "kind", "amount", "subject", "created_by"]
    list_filter = ["kind"]
    ordering = ["-pk"]
    search_fields = ["workspace__name", "workspace__members__user__email", "subject"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Entry]:
        return super().get_queryset(request).prefetch_related("workspace__members__user")

    @admin.display(description="workspace", ordering="workspace__name")
    def workspace_label(self, entry: Entry) -> str:
        return entry.workspace.label_for_staff()

    def save_model(self, request: HttpRequest, obj: Entry, form: Any, change: bool) -> None:
        assert isinstance(request.user, User)
        obj.pk = ledger.grant(request.user, obj.workspace, obj.amount, obj.subject).pk

    def has_change_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return False
