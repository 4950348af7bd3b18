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

_WORDS = {"what_goes": deletion.WHAT_GOES_OF_A_WORKSPACE, "what_stays": deletion.WHAT_STAYS}


class NameForm(Form):
    name = forms.CharField(label="Type its name to confirm")
    fields_by_code = {Code.NOT_CONFIRMED: "name"}


class AddressForm(Form):
    email = forms.CharField(label="Type your email address to confirm")
    fields_by_code = {Code.NOT_CONFIRMED: "email"}


class DeleteWorkspace(SettingsPage):
    template = "workspaces/delete.html"

    def context(self) -> Context:
        workspace = self.member.workspace
        return {
            **_WORDS,
            "lost_credits": deletion.lost_credits(workspace),
            "obstacle": deletion.workspace_obstacle(workspace),
        }

    @action(Role.PRIMARY_OWNER, NameForm)
    def erase(self, data: Context) -> HttpResponse:
        deletion.delete_workspace(self.member, data["name"])
        return self.done(f"Deleted {self.member.workspace}.", reverse("benchmarks"))


class AccountData(SignedInPage):
    template = "workspaces/account_data.html"

    def context(self) -> Context:
        headed = [member.workspace for member in deletion.headed_by(self.user)]
        lost_credits = list(filter(None, map(deletion.lost_credits, headed)))
        return {
            **_WORDS,
            "headed": headed,
            "lost_credits": lost_credits,
            "obstacle": deletion.account_obstacle(self.user),
        }

    @action(None)
    def download(self, data: Context) -> HttpResponse:
        attachment = {"Content-Disposition": 'attachment; filename="fullbench-data.json"'}
        return HttpResponse(data_export.account_as_json(self.user), "application/json", headers=attachment)

    @action(None, AddressForm)
    def erase(self, data: Context) -> HttpResponse:
        deletion.delete_account(self.user, data["email"])
        logout(self.request)
        return self.done("Your account is deleted.", reverse("account_login"))
