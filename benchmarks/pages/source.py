"""A benchmark's first page: how its commits narrow down to tasks, and the forms that mine, rename and delete it."""

from dataclasses import dataclass
from enum import StrEnum

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from benchmarks.creation import create, private_benchmarks
from benchmarks.lifecycle import delete
from benchmarks.pages.base import BenchmarkPage
from benchmarks.reports import forecasts
from benchmarks.tasks import recipe_images, states
from benchmarks.tasks.states import Standing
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
    """A form for the dates between which a repository is mined."""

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


class StageKind(StrEnum):
    """The kinds of row in the table that shows how commits narrow down to tasks. Each is also the row's CSS class."""

    TOTAL = "total"
    LOSS = "loss"
    WAITING = "wait"


@dataclass(frozen=True)
class Stage:
    """A row of the table that shows how commits narrow down to tasks.

    It is either a total, or a number of commits that are dropped between one total and the next.
    """

    label: str
    size: int
    # The filter of the Commits page that lists these commits.
    filter: str
    kind: StageKind


class SourcePage(BenchmarkPage):
    template = "benchmarks/source.html"
    step = "Mine"

    def context(self) -> Context:
        source = self.benchmark.source
        is_by_pull_request = source.parsed_settings.unit == "pull_requests"
        is_worth_a_forecast = self.benchmark.can.be_mined and self.benchmark.can.draft_specs and not source.has_more
        return {
            "source": source,
            "mining": self.mining_step,
            "funnel": self._funnel(),
            "forecast": forecasts.forecast([self.benchmark]) if is_worth_a_forecast else None,
            "missing_image": recipe_images.missing_image_refusal(source.effective_recipe),
            "reason_against_deleting": delete.reason_against_deleting(self.benchmark),
            "date_warning": postings.lookup_warning(source),
            "pull_request_origin": pull_requests.describe_origin(source) if is_by_pull_request else "",
        }

    def _funnel(self) -> list[Stage]:
        ineligible = self.benchmark.source.window_commits().count_by_reason()
        standings = self.task_counts.count_by("standing")
        eligible = standings.total()
        funnel = [Stage("Commits in the window", eligible + sum(ineligible.values()), "", StageKind.TOTAL)]
        for reason, count in ineligible.items():
            funnel.append(Stage(IneligibleReason(reason).label, count, reason, StageKind.LOSS))
        funnel.append(Stage("Eligible", eligible, "eligible", StageKind.TOTAL))
        for kind, labels in (
            (StageKind.LOSS, states.LEFT_OUT_STANDINGS),
            (StageKind.WAITING, states.WAITING_STANDINGS),
        ):
            for standing, label in labels.items():
                if standings[standing]:
                    funnel.append(Stage(label, standings[standing], standing, kind))
        funnel.append(Stage("Ready tasks", standings[Standing.READY], Standing.READY, StageKind.TOTAL))
        return funnel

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
