"""The page that creates a team, and the settings tab for a workspace's members and invitations."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from fullbench.error_codes import Code
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, SettingsPage, SignedInPage, action
from fullbench.workspaces import invitations, teams
from fullbench.workspaces.models import Member, Role, Workspace

_ROLES = [(Role.MEMBER, "Member"), (Role.OWNER, "Owner")]


class NameForm(Form):
    name = forms.CharField(max_length=100)
    fields_by_code = {Code.BAD_TEAM_NAME: "name"}


class InviteForm(Form):
    email = forms.CharField(
        label="Email address",
        help_text="Or several, with commas between them.",
        widget=forms.TextInput({"inputmode": "email"}),
    )
    role = forms.ChoiceField(choices=_ROLES)
    fields_by_code = {Code.BAD_EMAIL: "email"}


class RoleForm(RowForm):
    role = forms.ChoiceField(choices=_ROLES)


class HandOnForm(Form):
    """The form that hands the primary owner's role on to another member."""

    heir = forms.TypedChoiceField(coerce=int, label="New primary owner")
    sure = forms.BooleanField(label="I will be an owner, and only they can hand the role back")

    def __init__(self, *args: Any, candidates: list[tuple[int, str]], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["heir"].choices = candidates  # type: ignore[attr-defined]


class NewTeam(SignedInPage):
    """The page that creates a team workspace."""

    template = "workspaces/new_team.html"

    @action(None, NameForm)
    def create(self, data: Context) -> HttpResponse:
        workspace = teams.create_team(self.user, data["name"]).workspace
        return self.done(f"Created {workspace}.", workspace.get_absolute_url())


class Members(SettingsPage):
    """The settings tab that invites and removes people, changes their roles and renames the workspace."""

    template = "workspaces/members.html"

    @cached_property
    def members(self) -> list[Member]:
        return list(self.member.workspace.members.select_related("user").order_by("user__email"))

    def context(self) -> Context:
        return {"invitations": self.member.workspace.invitations.open()}

    def form_options(self, name: str) -> Context:
        if name == "rename":
            return {"initial": {"name": self.member.workspace.name}}
        if name == "hand_on":
            return {"candidates": [(other.pk, other.user.email) for other in self.members if other != self.member]}
        return {}

    def obstacle(self, name: str) -> str:
        if name == "invite" and self.member.workspace.kind != Workspace.Kind.TEAM:
            return "A personal workspace is one person's. Create a team to work with others."
        if name == "leave" and self.member.role == Role.PRIMARY_OWNER:
            return "The primary owner cannot leave."
        if name == "hand_on" and len(self.members) < 2:
            return "Nobody else is in this workspace."
        return ""

    @action(Role.OWNER, NameForm)
    def rename(self, data: Context) -> HttpResponse:
        teams.rename(self.member, data["name"])
        return self.done("Renamed.")

    @action(Role.OWNER, InviteForm)
    def invite(self, data: Context) -> HttpResponse:
        sent = invitations.invite_all(self.member, data["email"], data["role"])
        return self.done(f"Invited {', '.join(invitation.email for invitation in sent)}.")

    @action(Role.OWNER, RowForm)
    def withdraw(self, data: Context) -> HttpResponse:
        invitations.withdraw(self.member, data["row"])
        return self.done("The invitation is withdrawn.")

    @action(Role.OWNER, RoleForm)
    def change_role(self, data: Context) -> HttpResponse:
        teams.change_role(self.member, data["row"], data["role"])
        return self.done("The role is changed.")

    @action(Role.OWNER, RowForm)
    def remove(self, data: Context) -> HttpResponse:
        teams.remove_member(self.member, data["row"])
        return self.done("Removed.", reverse("benchmarks") if data["row"] == self.member.pk else "")

    @action(Role.MEMBER)
    def leave(self, data: Context) -> HttpResponse:
        teams.remove_member(self.member, self.member.pk)
        return self.done(f"You have left {self.member.workspace}.", reverse("benchmarks"))

    @action(Role.PRIMARY_OWNER, HandOnForm)
    def hand_on(self, data: Context) -> HttpResponse:
        teams.hand_on(self.member, data["heir"])
        return self.done("The role is handed on. You are now an owner.")
