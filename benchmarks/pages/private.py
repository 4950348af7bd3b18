"""The form that makes a private benchmark, and the page of its settings."""

from typing import Any

from django import forms
from django.http import HttpResponse

from benchmarks.creation import private_benchmarks
from benchmarks.pages.base import BenchmarkPage
from benchmarks.pages.source import WindowForm
from fullbench.error_codes import Code
from fullbench.util import yaml_files
from fullbench.web.forms import Form
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces.models import Member, Role
from mining import dates, sources

# Each is about what was typed in the box of YAML.
YAML_CODES = (
    Code.BAD_YAML,
    Code.BAD_DOCKERFILE,
    Code.BAD_CERTIFICATE,
    Code.BAD_FOLDER,
    Code.DOCKERFILES_OFF,
    Code.NO_RECIPE,
    Code.PRIVATE_ADDRESS,
    Code.UNTRUSTED_CERTIFICATE,
)


def yaml_field(rows: int, **options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false", "wrap": "off"})
    return forms.CharField(max_length=yaml_files.MAX_CHARACTERS, strip=False, widget=widget, **options)


class SettingsForm(Form):
    settings = yaml_field(
        18,
        required=False,
        help_text="In YAML. Its keys are " + ", ".join(private_benchmarks.Settings.model_fields) + ".",
    )
    fields_by_code = dict.fromkeys(YAML_CODES, "settings")


class PrivateForm(WindowForm, SettingsForm):
    workspace = forms.TypedChoiceField(coerce=int)
    repository = forms.CharField(
        max_length=400,
        help_text="On GitHub or GitLab. Store a token for its host under the workspace's Provider keys first.",
        widget=forms.TextInput({"size": 50, "autofocus": True, "spellcheck": "false"}),
    )
    name = forms.CharField(required=False, help_text="Optional.")
    field_order = ["workspace", "repository", "since", "until", "name", "settings"]
    fields_by_code = {
        **WindowForm.fields_by_code,
        **SettingsForm.fields_by_code,
        **dict.fromkeys(
            [Code.BAD_REPOSITORY, Code.HOST_NOT_ALLOWED, Code.NO_ACCESS, Code.EMPTY_REPOSITORY, Code.REPOSITORY_MOVED],
            "repository",
        ),
        **dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name"),
    }

    def __init__(self, *args: Any, members: list[Member], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["workspace"].choices = [(each.workspace_id, each.workspace.name) for each in members]  # type: ignore[attr-defined]


class NewPrivateBenchmarkPage(SignedInPage):
    template = "evaluations/new_benchmark.html"

    def form_options(self, name: str) -> Context:
        owned = (
            self.user.memberships.exclude(role=Role.MEMBER)
            .select_related("workspace")
            .order_by("-workspace__kind", "pk")
        )
        initial = {"since": dates.default_window_start().isoformat(), "settings": "unit: pull_requests\n"}
        return {"members": list(owned), "initial": initial}

    @action(None, PrivateForm)
    def create(self, data: Context) -> HttpResponse:
        self.load_member(data["workspace"])
        repository, given = (
            sources.resolve_private_repository(self.member, data["repository"]),
            private_benchmarks.read_settings(self.member, data["settings"]),
        )
        recipe = private_benchmarks.choose_recipe(self.member, repository, given)
        benchmark = private_benchmarks.create_private(
            self.member, data["name"], repository, recipe, given, data["since"], data["until"]
        )
        return self.done(f"Created {benchmark}, with the {recipe} recipe.", benchmark.get_absolute_url())


class PrivatePage(BenchmarkPage):
    def find(self, **address: Any) -> None:
        super().find(**address)
        private_benchmarks.require_evaluations(self.benchmark)


class PrivateSettingsPage(PrivatePage):
    template, step = "evaluations/settings.html", "Mine"

    def find(self, **address: Any) -> None:
        super().find(**address)
        private_benchmarks.require_settings(self.benchmark)

    def form_options(self, name: str) -> Context:
        return {"initial": {"settings": private_benchmarks.settings_as_yaml(self.benchmark)}}

    @action(Role.OWNER, SettingsForm)
    def save(self, data: Context) -> HttpResponse:
        given = private_benchmarks.read_settings(self.member, data["settings"])
        private_benchmarks.change_settings(
            self.member,
            self.benchmark,
            private_benchmarks.choose_recipe(self.member, self.benchmark.source.repository, given),
            given,
        )
        return self.done("The settings are saved.", self.benchmark.get_absolute_url())
