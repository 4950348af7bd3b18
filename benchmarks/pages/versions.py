"""Freezing, and a frozen version with its runs and results."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks import figures, steps
from benchmarks.pages import grid, starting
from benchmarks.pages.base import BenchmarkPage, VersionPage
from benchmarks.runs import freezing, reading, unranking
from benchmarks.runs.models import Attempt, Version
from benchmarks.runs.records import last_error
from benchmarks.runs.starting import cancel_run
from benchmarks.tasks import states
from fullbench.error_codes import Code
from fullbench.text import count
from fullbench.web.forms import Form, Numbered
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class FreezeForm(Form):
    minutes = forms.IntegerField(
        label="Minutes for each attempt",
        help_text="The same for every entrant.",
        initial=freezing.AGENT_MINUTES,
        min_value=1,
        max_value=freezing.MOST_MINUTES,
    )
    again = forms.BooleanField(label="Make a new version even if nothing has changed", required=False)


class Versions(BenchmarkPage):
    template, step = "benchmarks/versions.html", "Freeze"

    def context(self) -> Context:
        sizes = self.census.by("standing")
        rows = [
            (key, label, sizes[key], key in states.WAITING) for key, label in states.STANDINGS.items() if sizes[key]
        ]
        sized = Version.objects.frozen(self.benchmark).annotate(size=Count("tasks")).reverse()
        return {"standings": rows, "versions": sized, "freezing": steps.freeze(self.benchmark, self.census)}

    def obstacle(self, name: str) -> str:
        sizes = self.census.by("standing")
        if self.steps[0].state == "working" or self.benchmark.source.has_more:
            return "Mining has not finished the window."
        if waiting := sum(sizes[key] for key in states.WAITING):
            return f"Every eligible commit must be ready or left out. Still waiting: {waiting:,}."
        return f"A version needs {freezing.FEWEST_TASKS} ready tasks." if sizes["ready"] < freezing.FEWEST_TASKS else ""

    @action(Role.PRIMARY_OWNER, FreezeForm)
    def freeze(self, data: Context) -> HttpResponse:
        version = freezing.freeze(self.member, self.benchmark, data["minutes"], data["again"])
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


class Results(VersionPage):
    template = "benchmarks/version.html"

    @cached_property
    def standings(self) -> reading.Standings:
        return reading.standings(self.version)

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
            "board": figures.Board(standings.results, standings.entrants) if runs else None,
            "top_panels": self.panels("version-top"),
            "panels": self.panels("version"),
        }
        if not shown:
            return context
        return context | {
            "run": shown,
            "grid": grid.of(shown),
            "spent": shown.spent(),
            "paused": shown.why_paused(),
            "error": last_error(shown),
            "is_open": shown.attempts().open().exists(),
            "resume": "" if shown.is_whole() or shown.attempts().unfinished().exists() else starting.resuming(shown),
        }

    def changing(self) -> object:
        sizes = Attempt.objects.filter(entrant__run__version=self.version).values_list("state").annotate(Count("pk"))
        return sorted(sizes)

    def form_options(self, name: str) -> Context:
        agents = [each for each in self.standings.entrants if not each.is_control]
        names = {each.name for each in agents if name == "unrank" or each.unranked_by_owner}
        return {"names": sorted(names)} if name in ("unrank", "rank") else {}

    @action(Role.PRIMARY_OWNER, Numbered)
    def cancel(self, data: Context) -> HttpResponse:
        stopped = cancel_run(self.member, get_object_or_404(self.version.runs, number=data["row"]))
        return self.done(f"Cancelled {count(stopped, 'attempt')}, and released their credits.")

    @action(Role.PRIMARY_OWNER, UnrankForm)
    def unrank(self, data: Context) -> HttpResponse:
        return self._change_ranking(data["entrant"], data["reason"], "is no longer ranked")

    @action(Role.PRIMARY_OWNER, EntrantForm)
    def rank(self, data: Context) -> HttpResponse:
        return self._change_ranking(data["entrant"], None, "is ranked again")

    def _change_ranking(self, entrant: str, reason: str | None, outcome: str) -> HttpResponse:
        # The page itself then says where the old ranking stands.
        if unranking.unrank_entrant(self.member, self.version, entrant, reason):
            return self.done(f"{entrant} {outcome} in this workspace only.", level=messages.WARNING)
        return self.done(f"{entrant} {outcome}.")
