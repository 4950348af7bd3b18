"""The settings page on which a workspace makes and edits its creator profile."""

from functools import cached_property

from django import forms
from django.forms import model_to_dict
from django.http import HttpResponse

from fullbench.error_codes import Code
from fullbench.web.forms import Form
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces.models import Role
from publishing.actions import creators
from publishing.models import Creator


class ProfileForm(Form):
    handle = forms.CharField(
        required=False, help_text="Letters, digits and dashes. If you change it, the old one still leads to you."
    )
    name = forms.CharField(label="Display name")
    link = forms.CharField(required=False, help_text="Optional.", widget=forms.TextInput({"size": 50}))
    hears_of_models = forms.BooleanField(
        required=False, initial=True, label="Email the primary owner when a model is added"
    )
    agrees = forms.BooleanField(required=False, label="I agree to the creator terms")
    # The digest of the terms that the page showed.
    terms = forms.CharField(required=False)
    fields_by_code = {
        Code.BAD_HANDLE: "handle",
        Code.BAD_NAME: "name",
        Code.BAD_LINK: "link",
        Code.TERMS_REQUIRED: "agrees",
    }


class ProfilePage(SettingsPage):
    template = "publishing/profile.html"

    @cached_property
    def creator(self) -> Creator | None:
        return creators.find_profile(self.member.workspace)

    def context(self) -> Context:
        return {"terms": creators.current_terms(), "terms_digest": creators.terms_digest()}

    def form_options(self, name: str) -> Context:
        if self.creator:
            return {"initial": model_to_dict(self.creator, ["handle", "name", "link", "hears_of_models"])}
        return {"initial": {"name": self.member.workspace.name}}

    @action(Role.PRIMARY_OWNER, ProfileForm)
    def save(self, data: Context) -> HttpResponse:
        agrees_to = data["terms"] if data["agrees"] else ""
        creators.save_profile(
            self.member, data["handle"], data["name"], data["link"], agrees_to, data["hears_of_models"]
        )
        return self.done("The profile is saved.", self.return_url())
