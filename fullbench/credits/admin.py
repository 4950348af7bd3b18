"""Staff read the ledger, and add grants to it."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from fullbench.credits import ledger
from fullbench.credits.models import Entry
from fullbench.refusal import Refusal
from fullbench.workspaces.models import User


class GrantForm(forms.ModelForm[Entry]):
    amount = forms.IntegerField(min_value=-(10**12), max_value=10**12, help_text="Below zero takes credits back.")

    class Meta:
        model = Entry
        fields = ["workspace", "amount", "subject"]

    def clean(self) -> None:
        if workspace := self.cleaned_data.get("workspace"):
            # The admin validates and saves in one transaction, so this holds until the grant is made.
            workspace.lock()
            try:
                ledger.require(workspace, -self.cleaned_data.get("amount", 0))
            except Refusal as refusal:
                self.add_error("amount", refusal.message)


@admin.register(Entry)
class EntryAdmin(admin.ModelAdmin[Entry]):
    form = GrantForm
    list_display = ["created_at", "workspace", "kind", "amount", "subject", "created_by"]
    list_filter = ["kind"]
    ordering = ["-pk"]
    search_fields = ["workspace__name", "subject"]

    def save_model(self, request: HttpRequest, obj: Entry, form: Any, change: bool) -> None:
        assert isinstance(request.user, User)
        obj.pk = ledger.grant(request.user, obj.workspace, obj.amount, obj.subject).pk

    def has_change_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Entry | None = None) -> bool:
        return False
