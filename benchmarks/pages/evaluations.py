"""A private benchmark's evaluations, the plan of one, and the report of a run."""

import secrets
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import Count, Q
from django.http import HttpResponse
from django.template.loader import render_to_string

from benchmarks.evaluations import actions, planner, run_history, run_records
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.run_history import Plan, Summary
from benchmarks.pages import grid
from benchmarks.pages.private import YAML_CODES, PrivatePage, yaml_field
from benchmarks.pages.run_estimate import ConfirmForm
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.runs.launch.launcher import cancel_run
from benchmarks.runs.models import GRADED_OUTCOMES
from benchmarks.runs.results.attempt_records import last_error
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, parse_dollars
from fullbench.web.forms import Form, format_refusal
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class TextForm(Form):
    text = yaml_field(
        14, label="Evaluation", help_text="In YAML. Each block expands to every combination of its lists."
    )
    fields_by_code = dict.fromkeys(
        [*YAML_CODES, Code.FORGE_HOST, Code.BAD_HOST, Code.NOT_FREE, Code.PRICE_UNKNOWN, Code.MATRIX_TOO_LARGE], "text"
    )


class NewForm(TextForm):
    name = forms.CharField(max_length=100)
    field_order = ["name", "text"]
    fields_by_code = {**TextForm.fields_by_code, Code.BAD_NAME: "name", Code.NAME_TAKEN: "name"}


class EvaluationListPage(PrivatePage):
    template, step = "evaluations/list.html", "Evaluate"

    def context(self) -> Context:
        cells = "entrants__attempts"
        sizes = {
            "cells": Count(cells),
            "graded": Count(cells, filter=Q(**{f"{cells}__outcome__in": GRADED_OUTCOMES})),
            "reused": Count(f"{cells}__reused"),
        }
        return {
            "evaluations": self.benchmark.evaluations.all(),
            "sheet": self.paginate(run_history.evaluation_runs(self.benchmark).annotate(**sizes).order_by("-pk")),
        }

    def form_options(self, name: str) -> Context:
        return {"initial": {"text": render_to_string("evaluations/evaluation.yaml").partition("\n")[2]}}

    @action(Role.OWNER, NewForm)
    def create(self, data: Context) -> HttpResponse:
        if self.benchmark.evaluations.filter(name=evaluation_file.clean_name(data["name"])).exists():
            raise Refusal(Code.NAME_TAKEN, "There is one of that name already.")
        return self.done(
            url=actions.save_evaluation(self.member, self.benchmark, data["name"], data["text"]).get_absolute_url()
        )


class EvaluationPlanPage(PrivatePage):
    """One form holds the YAML, the tasks and the budget, so that each button acts on what is on the screen."""

    template, step = "evaluations/plan.html", "Evaluate"

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.evaluation = actions.get_evaluation(self.benchmark, address["name"])

    def plan(self) -> Plan:
        tasks, budget = self.choice["tasks"].replace(",", " ").split(), self.choice["budget"].strip()
        name = self.evaluation.name
        return planner.plan_evaluation(
            self.member, self.benchmark, name, self.text, tasks, parse_dollars(budget) if budget else None
        )

    @cached_property
    def text(self) -> str:
        """Returns the YAML that is on the screen. A browser sends its line ends as CRLF."""
        typed = self.request.POST.get("text")
        return self.evaluation.text if typed is None else typed.replace("\r\n", "\n")

    @cached_property
    def choice(self) -> dict[str, str]:
        """In the place of the file's. It starts as that of a run that has not ended, so that this one goes on."""
        asked = self.request.POST if "tasks" in self.request.POST else self.request.GET
        run = run_history.evaluation_runs(self.benchmark).filter(version__evaluation=self.evaluation.name).last()
        usual = run_history.chosen_tasks(run) if run and "tasks" not in asked and not run.is_fully_graded() else []
        return {"tasks": asked.get("tasks", " ".join(usual)), "budget": asked.get("budget", "")}

    @cached_property
    def summary(self) -> Summary | Refusal:
        try:
            return self.plan().summary()
        except Refusal as refusal:
            return refusal

    def context(self) -> Context:
        shown = (
            {"problem": format_refusal(self.summary)}
            if isinstance(self.summary, Refusal)
            else {"summary": self.summary}
        )
        return {
            "evaluation": self.evaluation,
            "choice": self.choice,
            "is_unsaved": self.text != self.evaluation.text,
            "once": secrets.token_hex(16),
            **shown,
        }

    def form_options(self, name: str) -> Context:
        return {"initial": {"text": self.text}}

    def obstacle(self, name: str) -> str:
        lacks_one = name == "start" and isinstance(self.summary, Summary) and self.summary.missing_keys
        return "It needs a provider key." if lacks_one else ""

    @action(Role.MEMBER)
    def replan(self, data: Context) -> HttpResponse:
        return self.show()

    @action(Role.OWNER, TextForm)
    def save(self, data: Context) -> HttpResponse:
        actions.save_evaluation(self.member, self.benchmark, self.evaluation.name, data["text"])
        return self.done("It is saved.", f"{self.request.path}?{urlencode(self.choice)}")

    @action(Role.PRIMARY_OWNER, ConfirmForm)
    def start(self, data: Context) -> HttpResponse:
        run = actions.start_evaluation(self.member, self.plan(), data["terms"], data["once"])
        return self.done(url=run.get_absolute_url())


class EvaluationRunPage(PrivatePage):
    template, step = "evaluations/run.html", "Evaluate"

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.run = actions.get_run(self.benchmark, address["number"])

    def context(self) -> Context:
        run = self.run
        return {
            "run": run,
            "board": EvaluationReport(run_records.build_record(run)),
            "grid": grid.build_grid(run),
            "paused": run.pause_reason(),
            "error": last_error(run),
            "is_open": run.attempts().open().exists(),
        }

    def live_state(self) -> object:
        return sorted(self.run.attempts().values_list("state").annotate(Count("pk")))

    @action(Role.PRIMARY_OWNER)
    def cancel(self, data: Context) -> HttpResponse:
        return self.done(
            f"Cancelled {format_count(cancel_run(self.member, self.run), 'cell')}, and released their credits."
        )
