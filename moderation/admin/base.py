"""What the moderation admin's pages share: they are read-only, and each action asks for its reasons."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from fullbench.errors import Refusal
from moderation import decisions
from moderation.models import Category

AdminAction = Callable[[Any, HttpRequest, QuerySet[Any]], HttpResponse | None]


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    """The base class of the moderation admin's pages, on which by default nobody can add, change or delete a row.

    Moderators can still take decisions, such as a takedown, through the page's actions.
    """

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_decide_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(decisions.PERMISSION)


class ReasonsForm(forms.Form):
    """The form that asks a moderator for the reasons of a decision."""

    why = forms.CharField(
        label="Statement of reasons",
        help_text="Those concerned are sent this, and it is kept with your name.",
        min_length=10,
        max_length=4000,
        widget=forms.Textarea({"rows": 5, "cols": 80}),
    )


class TakedownForm(ReasonsForm):
    """The form that asks a moderator for the category and the reasons of a takedown."""

    category = forms.ChoiceField(choices=[("", "Choose one"), *Category.choices])
    field_order = ["category"]


def decision_action(
    label: str, decide: Callable[..., object], form_class: type[ReasonsForm] = ReasonsForm
) -> AdminAction:
    """Returns a Django admin action that asks a moderator for reasons, and applies a decision to the selected rows.

    `decide` is called for each row, with the moderator, the row, and the form's fields as keyword arguments.
    """

    @admin.action(description=f"{label}…", permissions=["decide"])
    def action(model_admin: ReadOnlyAdmin, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        form = form_class(request.POST if "decided" in request.POST else None)
        if not form.is_valid():
            context = {"title": label, "form": form, "rows": rows, "action": decide.__name__, "opts": model_admin.opts}
            return render(request, "moderation/decide.html", model_admin.admin_site.each_context(request) | context)
        arguments = dict(form.cleaned_data)
        arguments["reasons"] = arguments.pop("why")
        for row in rows:
            try:
                decide(request.user, row, **arguments)
                messages.success(request, f"Done: {row}.")
            except Refusal as refusal:
                messages.error(request, str(refusal))
        return None

    # The admin tells its actions apart by their names.
    action.__name__ = decide.__name__
    return action
