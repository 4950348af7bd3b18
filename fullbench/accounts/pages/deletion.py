"""The pages on which a person downloads their data, and deletes a workspace or their account."""

from django import forms
from django.contrib.auth import logout
from django.http import HttpResponse
from django.urls import reverse

from fullbench.accounts import data_export, deletion
from fullbench.error_codes import Code
from fullbench.web.forms import Form
from fullbench.web.pages import Context, SettingsPage, SignedInPage, action
from fullbench.workspaces.models import Role

_EXPLANATIONS = {"what_is_erased": deletion.WHAT_IS_ERASED, "what_is_kept": deletion.WHAT_IS_KEPT}


class ConfirmNameForm(Form):
    name = forms.CharField(label="Type its name to confirm")
    fields_by_code = {Code.NOT_CONFIRMED: "name"}


class ConfirmAddressForm(Form):
    email = forms.CharField(label="Type your email address to confirm")
    fields_by_code = {Code.NOT_CONFIRMED: "email"}


class DeleteWorkspace(SettingsPage):
    """The settings tab that deletes a workspace."""

    template = "workspaces/delete.html"

    def context(self) -> Context:
        workspace = self.member.workspace
        return {
            **_EXPLANATIONS,
            "lost_credits": deletion.lost_credits_warning(workspace),
            "obstacle": deletion.workspace_obstacle(workspace),
        }

    @action(Role.PRIMARY_OWNER, ConfirmNameForm)
    def erase(self, data: Context) -> HttpResponse:
        deletion.delete_workspace(self.member, data["name"])
        return self.done(f"Deleted {self.member.workspace}.", reverse("benchmarks"))


class AccountData(SignedInPage):
    """The page on which a person downloads their data or deletes their account."""

    template = "workspaces/account_data.html"

    def context(self) -> Context:
        workspaces = [member.workspace for member in deletion.primary_memberships(self.user)]
        warnings = map(deletion.lost_credits_warning, workspaces)
        return {
            **_EXPLANATIONS,
            "owned_workspaces": workspaces,
            "lost_credits": [warning for warning in warnings if warning],
            "obstacle": deletion.account_obstacle(self.user),
        }

    @action(None)
    def download(self, data: Context) -> HttpResponse:
        headers = {"Content-Disposition": 'attachment; filename="fullbench-data.json"'}
        return HttpResponse(data_export.account_as_json(self.user), "application/json", headers=headers)

    @action(None, ConfirmAddressForm)
    def erase(self, data: Context) -> HttpResponse:
        deletion.delete_account(self.user, data["email"])
        logout(self.request)
        return self.done("Your account is deleted.", reverse("account_login"))
