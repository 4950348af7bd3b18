from dataclasses import dataclass

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from benchmarks.creation import create, private_benchmarks
from benchmarks.lifecycle import delete
from benchmarks.pages.base import BenchmarkPage
from benchmarks.tasks import recipe_images, states
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.web.forms import Form, ParsedField
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining import dates, sources
from mining.forges import pull_requests
from mining.kernel import postings
from mining.models import IneligibleReason


class WindowForm(Form):
    since = ParsedField(dates.parse_date, label="From", help_text="Such as 2026-03-01, or 1 Mar 2026.")
    until = ParsedField(
        dates.parse_date, required=False, help_text="Optional. Left empty, new commits are mined each week."
    )
    fields_by_code = {Code.BAD_WINDOW: "since"}


class RenameForm(Form):
    name = forms.CharField(help_text="Only your workspace sees it.")
    fields_by_code = dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name")


class DeleteForm(Form):
    name = forms.CharField(label="Type its name to confirm")
    fields_by_code = {Code.NOT_CONFIRMED: "name"}


@dataclass(frozen=True)
class Stage:
    """A row of the funnel: a total, or a loss on the way to the next one."""

    label: str
    size: int
    # The filter that lists it.
    show: str
    kind: str


class SourcePage(BenchmarkPage):
    template, step = "benchmarks/source.html", "Mine"

    def context(self) -> Context:
        reasons, standings = self.benchmark.source.window_commits().count_by_reason(), self.census.count_by("standing")
        eligible = standings.total()
        funnel = [
            Stage("Commits in the window", eligible + sum(reasons.values()), "", "total"),
            *(Stage(IneligibleReason(reason).label, size, reason, "loss") for reason, size in reasons.items()),
            Stage("Eligible", eligible, "eligible", "total"),
            *(
                Stage(label, standings[key], key, "loss")
                for key, label in states.LEFT_OUT_STANDINGS.items()
                if standings[key]
            ),
            *(
                Stage(label, standings[key], key, "wait")
                for key, label in states.WAITING_STANDINGS.items()
                if standings[key]
            ),
            Stage("Ready tasks", standings["ready"], "ready", "total"),
        ]
        source = self.benchmark.source
        return {
            "source": source,
            "mining": self.steps[0],
            "funnel": funnel,
            "lack": recipe_images.missing_image_refusal(source.effective_recipe),
            "why_it_stays": delete.reason_against_deleting(self.benchmark),
            "undated": postings.lookup_warning(source),
            "basis": pull_requests.describe_origin(source) if source.parsed_settings.unit == "pull_requests" else "",
        }

    def form_options(self, name: str) -> Context:
        source = self.benchmark.source
        initial = {
            "mine": {"since": str(source.since), "until": str(source.until or "")},
            "rename": {"name": self.benchmark.name},
        }
        return {"initial": initial.get(name, {})}

    @action(Role.OWNER, RenameForm)
    def rename(self, data: Context) -> HttpResponse:
        create.rename_benchmark(self.member, self.benchmark, data["name"])
        return self.done(f"It is now named {self.benchmark}.")

    @action(Role.OWNER, WindowForm)
    def mine(self, data: Context) -> HttpResponse:
        sources.move_window(self.member, self.benchmark.source, data["since"], data["until"])
        private_benchmarks.queue_mining(self.member, self.benchmark)
        return self.done()

    @action(Role.PRIMARY_OWNER, DeleteForm)
    def erase(self, data: Context) -> HttpResponse:
        if data["name"].lower() != self.benchmark.name:
            raise Refusal(Code.NOT_CONFIRMED, f"Its name is {self.benchmark}.")
        delete.delete_benchmark(self.member, self.benchmark)
        return self.done(f"Deleted {self.benchmark} and its files.", reverse("benchmarks"))
