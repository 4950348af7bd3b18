"""Freezing, and a frozen version with its runs and results."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.lifecycle import steps
from benchmarks.pages import grid, run_estimate
from benchmarks.pages.base import BenchmarkPage, VersionPage
from benchmarks.reports import figures
from benchmarks.runs.launch.launcher import cancel_run
from benchmarks.runs.models import Attempt, Version
from benchmarks.runs.results import unrank, version_scores
from benchmarks.runs.results.attempt_records import last_error
from benchmarks.runs.versions import freezer
from benchmarks.tasks import states
from fullbench.error_codes import Code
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
    template, step = "benchmarks/versions.html", "Freeze"

    def context(self) -> Context:
        sizes = self.census.count_by("standing")
        rows = [
            (key, label, sizes[key], key in states.WAITING_STANDINGS)
            for key, label in states.STANDINGS.items()
            if sizes[key]
        ]
        sized = Version.objects.frozen(self.benchmark).annotate(size=Count("tasks")).reverse()
        return {"standings": rows, "versions": sized, "freezing": steps.freeze_step(self.benchmark, self.census)}

    def obstacle(self, name: str) -> str:
        sizes = self.census.count_by("standing")
        if self.steps[0].state == "working" or self.benchmark.source.has_more:
            return "Mining has not finished the window."
        if waiting := sum(sizes[key] for key in states.WAITING_STANDINGS):
            return f"Every eligible commit must be ready or left out. Still waiting: {waiting:,}."
        return f"A version needs {freezer.MIN_TASKS} ready tasks." if sizes["ready"] < freezer.MIN_TASKS else ""

    @action(Role.PRIMARY_OWNER, FreezeForm)
    def freeze(self, data: Context) -> HttpResponse:
        version = freezer.freeze_version(self.member, self.benchmark, data["minutes"], data["again"])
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
    template = "benchmarks/version.html"

    @cached_property
    def standings(self) -> version_scores.Standings:
        return version_scores.load_standings(self.version)

    def context(self) -> Context:
        runs, standings = list(self.version.runs.all()), self.standings
        shown = next(
            (run for run in runs if str(run.number) == self.request.GET.get("run")), runs[-1] if runs else None
        )
        context = {
            "version": self.version,
            "size": self.version.tasks.count(),
            "exclusions": [f"{each['sha'][:10]}  {each['reason']}" for each in self.version.exclusions],
            "runs": runs,
            "is_demo": standings.is_demo,
            "board": figures.Leaderboard(standings.results, standings.entrants) if runs else None,
            "top_panels": self.panels("version-top"),
            "panels": self.panels("version"),
        }
        if not shown:
            return context
        return context | {
            "run": shown,
            "grid": grid.build_grid(shown),
            "spent": shown.spent(),
            "paused": shown.pause_reason(),
            "error": last_error(shown),
            "is_open": shown.attempts().open().exists(),
            "resume": ""
            if shown.is_fully_graded() or shown.attempts().unfinished().exists()
            else run_estimate.resume_url(shown),
        }

    def live_state(self) -> object:
        sizes = Attempt.objects.filter(entrant__run__version=self.version).values_list("state").annotate(Count("pk"))
        return sorted(sizes)

    def form_options(self, name: str) -> Context:
        agents = [each for each in self.standings.entrants if not each.is_control]
        names = {each.name for each in agents if name == "unrank" or each.unranked_by_owner}
        return {"names": sorted(names)} if name in ("unrank", "rank") else {}

    @action(Role.PRIMARY_OWNER, RowForm)
    def cancel(self, data: Context) -> HttpResponse:
        stopped = cancel_run(self.member, get_object_or_404(self.version.runs, number=data["row"]))
        return self.done(f"Cancelled {format_count(stopped, 'attempt')}, and released their credits.")

    @action(Role.PRIMARY_OWNER, UnrankForm)
    def unrank(self, data: Context) -> HttpResponse:
        return self._change_ranking(data["entrant"], data["reason"], "is no longer ranked")

    @action(Role.PRIMARY_OWNER, EntrantForm)
    def rank(self, data: Context) -> HttpResponse:
        return self._change_ranking(data["entrant"], None, "is ranked again")

    def _change_ranking(self, entrant: str, reason: str | None, outcome: str) -> HttpResponse:
        # The page itself then says where the old ranking stands.
        if unrank.unrank_entrant(self.member, self.version, entrant, reason):
            return self.done(f"{entrant} {outcome} in this workspace only.", level=messages.WARNING)
        return self.done(f"{entrant} {outcome}.")
