"""The page that edits a public or a private benchmark's YAML settings, and the box in which they are typed."""

from typing import Any

from django import forms
from django.http import HttpResponse

from benchmarks.creation import private_benchmarks, public_settings, settings_actions
from benchmarks.pages.base import BenchmarkPage
from fullbench.error_codes import Code
from fullbench.util import yaml_files
from fullbench.web.forms import Form
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining import proposals

# Refusals with these codes are about the YAML that was typed, and are shown beside its box.
YAML_CODES = (
    Code.BAD_YAML,
    Code.BAD_DOCKERFILE,
    Code.BAD_CERTIFICATE,
    Code.BAD_FOLDER,
    Code.DOCKERFILES_OFF,
    Code.NO_CANARY,
    Code.NO_RECIPE,
    Code.PRIVATE_ADDRESS,
    Code.UNTRUSTED_CERTIFICATE,
)
PUBLIC_HELP = f"In YAML, and published with the results. Its keys are {', '.join(public_settings.KEYS)}."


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

    def __init__(self, *args: Any, is_public: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        if is_public:
            self.fields["settings"].help_text = PUBLIC_HELP


class SettingsPage(BenchmarkPage):
    template = "benchmarks/settings.html"
    step = "Mine"

    def find(self, **address: Any) -> None:
        super().find(**address)
        private_benchmarks.require_settings(self.benchmark)

    def context(self) -> Context:
        return {"source": self.benchmark.source, "proposal_heading": proposals.HEADING}

    def form_options(self, name: str) -> Context:
        initial = {"settings": private_benchmarks.settings_as_yaml(self.benchmark)}
        return {"initial": initial, "is_public": not self.benchmark.is_private}

    @action(Role.OWNER, SettingsForm)
    def save(self, data: Context) -> HttpResponse:
        settings_actions.save_settings(self.member, self.benchmark, data["settings"])
        return self.done("The settings are saved.", self.benchmark.get_absolute_url())
