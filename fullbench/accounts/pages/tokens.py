"""The settings tab for API tokens."""

from django import forms
from django.http import HttpResponse

from fullbench.error_codes import Code
from fullbench.host import site
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces import api_tokens
from fullbench.workspaces.models import Role


class TokenForm(Form):
    name = forms.CharField(max_length=100, help_text="What will use it.")
    scopes = forms.MultipleChoiceField(
        choices=[(scope, f"{scope}: {meaning}") for scope, meaning in api_tokens.SCOPES.items()],
        initial=["fullbench:read"],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )
    fields_by_code = {Code.BAD_NAME: "name"}


class ApiTokens(SettingsPage):
    """The settings tab that lists, creates and revokes API tokens."""

    template = "workspaces/tokens.html"

    def context(self) -> Context:
        return {"tokens": api_tokens.visible_to(self.member), "origin": site.origin()}

    @action(Role.MEMBER, TokenForm)
    def create(self, data: Context) -> HttpResponse:
        # The token is shown at once, since a redirect would have to keep it in a cookie or the session.
        response = self.show(new_token=api_tokens.create_token(self.member, data["name"], data["scopes"]))
        response.status_code = 201
        return response

    @action(Role.MEMBER, RowForm)
    def revoke(self, data: Context) -> HttpResponse:
        api_tokens.revoke_token(self.member, data["row"])
        return self.done("The token is revoked.")
