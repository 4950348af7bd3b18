"""The page that creates a private benchmark, and the base of the pages that only private benchmarks have."""

from typing import Any

from django import forms
from django.http import HttpResponse

from benchmarks.creation import private_benchmarks
from benchmarks.pages.base import BenchmarkPage
from benchmarks.pages.new_benchmark import WorkspaceChoiceForm
from benchmarks.pages.settings import SettingsForm
from benchmarks.pages.source import WindowForm
from fullbench.error_codes import Code
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces.models import Role
from mining import dates, sources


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
