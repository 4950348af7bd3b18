"""The page that freezes a version, and the page that shows a frozen version's runs and leaderboard."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.lifecycle import steps
from benchmarks.pages import grid, run_estimate
from benchmarks.pages.base import BenchmarkPage, VersionPage
from benchmarks.reports.leaderboards import Leaderboard
from benchmarks.runs.launch.launcher import cancel_run
from benchmarks.runs.models import Attempt, Run, Version
from benchmarks.runs.results import run_status, unrank
from benchmarks.runs.versions import freezer
from benchmarks.tasks import states
from benchmarks.tasks.states import Standing
from fullbench.error_codes import Code
from fullbench.hooks import StepState
from fullbench.util.text import format_count
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class FreezeForm(Form):
    minutes = forms.IntegerField(
        label="Minutes for each attempt",
        help_text="The same for every entrant.",
        initial=freezer.DEFAULT_AGENT_MINUTES,
        min_value=1,
        max_value=freezer.MAX_AGENT_MINUTES,
    )
    again = forms.BooleanField(label="Make a new version even if nothing has changed", required=False)


class VersionListPage(BenchmarkPage):
    template = "benchmarks/versions.html"
    step = "Freeze"

    def context(self) -> Context:
        counts = self.task_counts.count_by("standing")
        standings = [
            {"key": key, "label": label, "count": counts[key], "is_waiting": key in states.WAITING_STANDINGS}
            for key, label in states.STANDINGS.items()
            if counts[key]
        ]
        return {
            "standings": standings,
            "is_any_waiting": any(counts[key] for key in states.WAITING_STANDINGS),
            "versions": Version.objects.frozen(self.benchmark).annotate(task_count=Count("tasks")).reverse(),
            "freeze_step": steps.freeze_step(self.benchmark, self.task_counts),
        }

    def obstacle(self, name: str) -> str:
        if self.mining_step.state == StepState.WORKING or self.benchmark.source.has_more:
            return "Mining has not finished the window."
        counts = self.task_counts.count_by("standing")
        if name == "freeze" and (waiting := sum(counts[key] for key in states.WAITING_STANDINGS)):
            return f"Every eligible commit must be ready or left out. Still waiting: {waiting:,}."
        if counts[Standing.READY] < freezer.MIN_TASKS:
            return f"A version needs {freezer.MIN_TASKS} ready tasks."
        return ""

    @action(Role.PRIMARY_OWNER, FreezeForm)
    def freeze(self, data: Context) -> HttpResponse:
        return self._freeze(data, freezer.EVERY_TASK)

    @action(Role.PRIMARY_OWNER, FreezeForm)
    def freeze_ready(self, data: Context) -> HttpResponse:
        return self._freeze(data, freezer.FreezeRules(takes_what_is_ready=True))

    def _freeze(self, data: Context, rules: freezer.FreezeRules) -> HttpResponse:
        version = freezer.freeze_version(self.member, self.benchmark, data["minutes"], data["again"], rules)
        # A new version has no number until its freeze has finished.
        return self.done(f"Nothing has changed since version {version.number}." if version.number else "")


class EntrantForm(Form):
    entrant = forms.ChoiceField()

    def __init__(self, *args: Any, names: list[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["entrant"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]


class UnrankForm(EntrantForm):
    reason = forms.CharField(
        help_text="10 to 500 characters. The page shows it beside the entrant's score.",
        widget=forms.TextInput({"size": 60}),
    )
    fields_by_code = {Code.BAD_REASON: "reason"}


class ResultsPage(VersionPage):
    """The signed-in web page of a frozen version, with its leaderboard and the grid of one run's attempts.

    `?run=N` chooses the run, and the default is the newest. The primary owner can cancel a run here, and take an
    entrant out of the ranking or put it back.
    """

    template = "benchmarks/version.html"

    def context(self) -> Context:
        runs = list(self.version.runs.all())
        standings = self.standings
        exclusions = [f"{exclusion['sha'][:10]}  {exclusion['reason']}" for exclusion in self.version.exclusions]
        context = {
            "version": self.version,
            "task_count": self.version.tasks.count(),
            "exclusions": exclusions,
            "runs": runs,
            "is_demo": standings.is_demo,
            "board": Leaderboard(standings.results, standings.entrants) if runs else None,
            "top_panels": self.panels("version-top"),
            "panels": self.panels("version"),
        }
        if not runs:
            return context
        runs_by_number = {str(run.number): run for run in runs}
        return context | _run_context(runs_by_number.get(self.request.GET.get("run", ""), runs[-1]))

    def live_state(self) -> object:
        attempts = Attempt.objects.filter(entrant__run__version=self.version)
        return sorted(attempts.values_list("state").annotate(Count("pk")))

    def form_options(self, name: str) -> Context:
        agents = [entrant for entrant in self.standings.entrants if not entrant.is_control]
        if name == "unrank":
            return {"names": sorted({agent.name for agent in agents})}
        if name == "rank":
            return {"names": sorted({agent.name for agent in agents if agent.unranked_by_owner})}
        return {}

    @action(Role.PRIMARY_OWNER, RowForm)
    def cancel(self, data: Context) -> HttpResponse:
        run = get_object_or_404(self.version.runs, number=data["row"])
        stopped = cancel_run(self.member, run)
        return self.done(f"Cancelled {format_count(stopped, 'attempt')}, and released their credits.")

    @action(Role.PRIMARY_OWNER, UnrankForm)
    def unrank(self, data: Context) -> HttpResponse:
        return self._change_ranking(data["entrant"], data["reason"], "is no longer ranked")

    @action(Role.PRIMARY_OWNER, EntrantForm)
    def rank(self, data: Context) -> HttpResponse:
        return self._change_ranking(data["entrant"], None, "is ranked again")

    def _change_ranking(self, entrant: str, reason: str | None, outcome: str) -> HttpResponse:
        is_already_signed = unrank.unrank_entrant(self.member, self.version, entrant, reason)
        if is_already_signed:
            # A panel on the page then says that the signed ranking stays as it was.
            return self.done(f"{entrant} {outcome} in this workspace only.", level=messages.WARNING)
        return self.done(f"{entrant} {outcome}.")


def _run_context(run: Run) -> Context:
    status = run_status.load_status(run)
    return {
        "run": run,
        "grid": grid.build_grid(run),
        "spent": run.spent(),
        "paused": status.pause_reason,
        "error": status.last_error,
        "is_open": status.is_open,
        "resume_url": run_estimate.resume_url(run) if status.can_resume else "",
    }
