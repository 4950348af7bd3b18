"""A person's benchmarks, by workspace, and the form that makes a new one."""

from typing import Any

from django import forms
from django.db import transaction
from django.db.models import Count, Max
from django.http import HttpResponse

from benchmarks.creation import create
from benchmarks.models import Benchmark
from benchmarks.pages.source import WindowForm
from fullbench.error_codes import Code
from fullbench.web.forms import Form, ParsedField, RowForm
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces import invitations, teams
from fullbench.workspaces.models import Invitation, Member, Role, Workspace
from mining import dates, sources
from sandboxes import recipes


class BenchmarkListPage(SignedInPage):
    template = "benchmarks/list.html"

    def context(self) -> Context:
        sizes = {"version": Max("versions__number"), "runs": Count("versions__runs")}
        benchmarks = list(Benchmark.objects.visible_to(self.user).annotate(**sizes).order_by("-pk"))
        members = self.user.memberships.select_related("workspace").order_by("-workspace__kind", "pk")
        return {
            "workspaces": [(each, [b for b in benchmarks if b.workspace_id == each.workspace_id]) for each in members],
            "has_any": bool(benchmarks),
            "invitations": Invitation.objects.to(self.user).select_related("workspace", "created_by"),
        }

    @action(None, RowForm)
    def accept(self, data: Context) -> HttpResponse:
        return self.done(f"You have joined {invitations.answer(self.user, data['row'], accepts=True)}.")

    @action(None, RowForm)
    def decline(self, data: Context) -> HttpResponse:
        invitations.answer(self.user, data["row"], accepts=False)
        return self.done("The invitation is declined.")


class TeamForm(Form):
    workspace = forms.TypedChoiceField(coerce=int)
    team = forms.CharField(
        label="Team name", max_length=100, help_text="A public benchmark belongs to a team. This makes one."
    )
    fields_by_code = {Code.BAD_TEAM_NAME: "team"}

    def __init__(self, *args: Any, members: list[Member], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["workspace"].choices = [(each.workspace_id, each.workspace.name) for each in members]  # type: ignore[attr-defined]
        del self.fields["team" if members else "workspace"]


class TeamChoicePage(SignedInPage):
    """A page that makes a benchmark, in one of the person's teams or else in a new one."""

    def form_options(self, name: str) -> Context:
        owned = self.user.memberships.filter(workspace__kind=Workspace.Kind.TEAM).exclude(role=Role.MEMBER)
        initial = {"workspace": self.request.GET.get("workspace")}
        return {"members": list(owned.select_related("workspace").order_by("pk")), "initial": initial}

    def enter_team(self, data: Context) -> None:
        if "team" in data:
            self.member = teams.create_team(self.user, data["team"])
        else:
            self.load_member(data["workspace"])


class BenchmarkForm(WindowForm, TeamForm):
    repository = ParsedField(
        sources.resolve_repository,
        help_text="A public one, such as https://github.com/pallets/click.",
        widget=forms.TextInput({"size": 50, "autofocus": True, "spellcheck": "false"}),
    )
    recipe = forms.ChoiceField(
        choices=[("", "The one that suits its files"), *((name, name) for name in recipes.RECIPES)],
        required=False,
        help_text="How the project is built and tested.",
    )
    name = forms.CharField(required=False, help_text="Optional. Only your workspace sees it.")

    field_order = ["repository", "since", "until", "recipe", "name"]
    fields_by_code = {
        **dict.fromkeys(
            [Code.REPOSITORY_NOT_PUBLIC, Code.EMPTY_REPOSITORY, Code.REPOSITORY_TOO_LARGE, Code.ALREADY_EXISTS],
            "repository",
        ),
        **dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name"),
        **WindowForm.fields_by_code,
        Code.NO_RECIPE: "recipe",
        **TeamForm.fields_by_code,
    }


class NewBenchmarkPage(TeamChoicePage):
    template = "benchmarks/new.html"

    def form_options(self, name: str) -> Context:
        options = super().form_options(name)
        options["initial"]["since"] = dates.default_window_start().isoformat()
        return options

    @action(None, BenchmarkForm)
    def create(self, data: Context) -> HttpResponse:
        repository, window = data["repository"], (data["since"], data["until"])
        # Read first, since that is slow, and a new team should not outlive a wrong address.
        recipe = sources.choose_recipe(repository, data["recipe"])
        with transaction.atomic():
            self.enter_team(data)
            benchmark = create.create_and_mine(self.member, data["name"], repository, recipe, *window)
        return self.done(f"Created {benchmark}, with the {recipe.name} recipe.", benchmark.get_absolute_url())
