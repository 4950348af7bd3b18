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


class ReadOnly(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_decide_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(decisions.PERMISSION)


class Reasons(forms.Form):
    why = forms.CharField(
        label="Statement of reasons",
        help_text="Those concerned are sent this, and it is kept with your name.",
        min_length=10,
        max_length=4000,
        widget=forms.Textarea({"rows": 5, "cols": 80}),
    )


class Grounds(Reasons):
    category = forms.ChoiceField(choices=[("", "Choose one"), *Category.choices])
    field_order = ["category"]


def decision(label: str, act: Callable[..., object], form_class: type[Reasons] = Reasons) -> AdminAction:
    """An action that asks for its reasons, and then calls `act` with the moderator, each row and the form's data."""

    @admin.action(description=f"{label}…", permissions=["decide"])
    def action(model_admin: ReadOnly, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        form = form_class(request.POST if "decided" in request.POST else None)
        if not form.is_valid():
            context = {"title": label, "form": form, "rows": rows, "action": act.__name__, "opts": model_admin.opts}
            return render(request, "moderation/decide.html", model_admin.admin_site.each_context(request) | context)
        for row in rows:
            try:
                act(request.user, row, **form.cleaned_data)
                messages.success(request, f"Done: {row}.")
            except Refusal as refusal:
                messages.error(request, str(refusal))
        return None

    action.__name__ = act.__name__
    return action
