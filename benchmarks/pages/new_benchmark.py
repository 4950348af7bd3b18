"""The page that creates a public benchmark, and the choice of team that it shares with the page that forks one."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponse

from benchmarks.creation import create, public_settings
from benchmarks.pages.settings import PUBLIC_HELP, yaml_field
from benchmarks.pages.source import WindowForm
from fullbench.error_codes import Code
from fullbench.web.forms import Form, ParsedField
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces import teams
from fullbench.workspaces.models import Member, Role, Workspace
from mining import dates, sources
from sandboxes import recipes


class WorkspaceChoiceForm(Form):
    """A form with a menu of the given members' workspaces."""

    workspace = forms.TypedChoiceField(coerce=int)

    def __init__(self, *args: Any, members: list[Member], **options: Any) -> None:
        super().__init__(*args, **options)
        choices = [(member.workspace_id, member.workspace.name) for member in members]
        self.fields["workspace"].choices = choices  # type: ignore[attr-defined]


class TeamForm(WorkspaceChoiceForm):
    """A form that chooses a team workspace that the person owns or, if they own none, names a new team."""

    team = forms.CharField(
        label="Team name", max_length=100, help_text="A public benchmark belongs to a team. This makes one."
    )
    fields_by_code = {Code.BAD_TEAM_NAME: "team"}

    def __init__(self, *args: Any, members: list[Member], **options: Any) -> None:
        super().__init__(*args, members=members, **options)
        del self.fields["team" if members else "workspace"]


class TeamChoicePage(SignedInPage):
    """The base class of the web pages that create a benchmark in a team that the person owns, or in a new team."""

    def form_options(self, name: str) -> Context:
        owned = self.user.memberships.filter(workspace__kind=Workspace.Kind.TEAM).exclude(role=Role.MEMBER)
        initial = {"workspace": self.request.GET.get("workspace")}
        return {"members": list(owned.select_related("workspace").order_by("pk")), "initial": initial}

    def load_or_create_team(self, data: Context) -> None:
        """Sets `self.member` from a `TeamForm`, creating the team if the form names a new one."""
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
    settings = yaml_field(4, required=False, help_text=f"Optional. {PUBLIC_HELP}")

    field_order = ["repository", "since", "until", "recipe", "name", "settings"]
    fields_by_code = {
        **dict.fromkeys(
            [Code.REPOSITORY_NOT_PUBLIC, Code.EMPTY_REPOSITORY, Code.REPOSITORY_TOO_LARGE, Code.ALREADY_EXISTS],
            "repository",
        ),
        **dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name"),
        **WindowForm.fields_by_code,
        **dict.fromkeys([Code.BAD_YAML, Code.NO_CANARY], "settings"),
        Code.NO_RECIPE: "recipe",
        **TeamForm.fields_by_code,
    }


class NewBenchmarkPage(TeamChoicePage):
    template = "benchmarks/new_benchmark.html"

    def form_options(self, name: str) -> Context:
        options = super().form_options(name)
        options["initial"]["since"] = dates.default_window_start().isoformat()
        return options

    @action(None, BenchmarkForm)
    def create(self, data: Context) -> HttpResponse:
        repository = data["repository"]
        settings = public_settings.read_settings(data["settings"])
        # The repository is read before the transaction, since that is slow. A wrong address then creates no team.
        recipe = public_settings.choose_recipe(repository, settings, data["recipe"])
        with transaction.atomic():
            self.load_or_create_team(data)
            benchmark = create.create_and_mine(
                self.member, data["name"], repository, recipe, data["since"], data["until"], settings.parsed_settings
            )
        return self.done(f"Created {benchmark}, with the {recipe.name} recipe.", benchmark.get_absolute_url())
