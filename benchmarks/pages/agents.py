"""The settings tab that lists a workspace's clients, and adds, checks and removes them."""

from django import forms
from django.http import HttpResponse

from benchmarks.pages.settings import YAML_CODES, yaml_field
from benchmarks.runs.adding_clients import actions
from fullbench.error_codes import Code
from fullbench.web.forms import Form
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces.models import Role
from sandboxes.clients import BUILT_IN_CLIENTS, CLIENTS

_EXAMPLE = """\
name: house-agent
version: 1.4.0
install: {pypi: house-agent==1.4.0}
api: chat
command: [house-agent, --model, "{{model}}", --task-file, "{{prompt_file}}"]
env: {OPENAI_BASE_URL: "{{base_url}}", OPENAI_API_KEY: "{{token}}"}
"""


class ManifestForm(Form):
    manifest = yaml_field(10, initial=_EXAMPLE, help_text="In YAML. A public page shows it, so put no secret in it.")
    fields_by_code = dict.fromkeys([*YAML_CODES, Code.NAME_TAKEN], "manifest")


class VersionForm(Form):
    name = forms.ChoiceField(label="Agent", choices=[(name, name) for name in CLIENTS if name not in BUILT_IN_CLIENTS])
    version = forms.CharField(max_length=60)
    fields_by_code = {Code.BAD_VALUE: "version"}


class NameForm(Form):
    name = forms.CharField(max_length=60, widget=forms.HiddenInput)


class AgentsPage(SettingsPage):
    template = "benchmarks/agents.html"

    def context(self) -> Context:
        clients = actions.list_clients(self.member)
        return {"clients": clients, "is_installing": any(each.state == "installing" for each in clients)}

    @action(Role.OWNER, ManifestForm)
    def add(self, data: Context) -> HttpResponse:
        row = actions.add_client(self.member, data["manifest"], "The manifest")
        return self.done(f"{row} is being installed and checked, at no cost.")

    @action(Role.OWNER, VersionForm)
    def pin(self, data: Context) -> HttpResponse:
        row = actions.pin_version(self.member, data["name"], data["version"])
        return self.done(f"{row} is being installed and checked, at no cost.")

    @action(Role.OWNER, NameForm)
    def check(self, data: Context) -> HttpResponse:
        return self.done(f"{actions.queue_check(self.member, data['name'])} is being checked again.")

    @action(Role.OWNER, NameForm)
    def remove(self, data: Context) -> HttpResponse:
        actions.remove_client(self.member, data["name"])
        return self.done("It is removed. Its results are kept.")
