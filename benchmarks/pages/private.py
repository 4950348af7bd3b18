"""The pages that create a private benchmark and edit its YAML settings."""

from typing import Any

from django import forms
from django.http import HttpResponse

from benchmarks.creation import private_benchmarks
from benchmarks.pages.base import BenchmarkPage
from benchmarks.pages.new_benchmark import WorkspaceChoiceForm
from benchmarks.pages.source import WindowForm
from fullbench.error_codes import Code
from fullbench.util import yaml_files
from fullbench.web.forms import Form
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces.models import Role
from mining import dates, sources

# Refusals with these codes are about the YAML that was typed, and are shown beside its box.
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
    """Returns a text box for YAML, which keeps its white space."""
    widget = forms.Textarea({"rows": rows, "spellcheck": "false", "wrap": "off"})
    return forms.CharField(max_length=yaml_files.MAX_CHARACTERS, strip=False, widget=widget, **options)


class SettingsForm(Form):
    settings = yaml_field(
        18,
        required=False,
        help_text="In YAML. Its keys are " + ", ".join(private_benchmarks.Settings.model_fields) + ".",
    )
    fields_by_code = dict.fromkeys(YAML_CODES, "settings")


class PrivateForm(WindowForm, SettingsForm, WorkspaceChoiceForm):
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


class NewPrivateBenchmarkPage(SignedInPage):
    template = "evaluations/new_benchmark.html"

    def form_options(self, name: str) -> Context:
        owned = self.user.memberships.exclude(role=Role.MEMBER).select_related("workspace")
        initial = {"since": dates.default_window_start().isoformat(), "settings": "unit: pull_requests\n"}
        return {"members": list(owned.order_by("-workspace__kind", "pk")), "initial": initial}

    @action(None, PrivateForm)
    def create(self, data: Context) -> HttpResponse:
        self.load_member(data["workspace"])
        repository = sources.resolve_private_repository(self.member, data["repository"])
        settings = private_benchmarks.read_settings(self.member, data["settings"])
        recipe = private_benchmarks.choose_recipe(self.member, repository, settings)
        benchmark = private_benchmarks.create_private(
            self.member, data["name"], repository, recipe, settings, data["since"], data["until"]
        )
        return self.done(f"Created {benchmark}, with the {recipe} recipe.", benchmark.get_absolute_url())


class PrivatePage(BenchmarkPage):
    """The base class of the web pages for private and imported benchmarks. It refuses public benchmarks and forks."""

    def find(self, **address: Any) -> None:
        super().find(**address)
        private_benchmarks.require_evaluations(self.benchmark)


class PrivateSettingsPage(PrivatePage):
    template = "evaluations/settings.html"
    step = "Mine"

    def find(self, **address: Any) -> None:
        super().find(**address)
        private_benchmarks.require_settings(self.benchmark)

    def form_options(self, name: str) -> Context:
        return {"initial": {"settings": private_benchmarks.settings_as_yaml(self.benchmark)}}

    @action(Role.OWNER, SettingsForm)
    def save(self, data: Context) -> HttpResponse:
        settings = private_benchmarks.read_settings(self.member, data["settings"])
        recipe = private_benchmarks.choose_recipe(self.member, self.benchmark.source.repository, settings)
        private_benchmarks.change_settings(self.member, self.benchmark, recipe, settings)
        return self.done("The settings are saved.", self.benchmark.get_absolute_url())
