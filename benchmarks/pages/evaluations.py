"""The pages of a private benchmark's evaluations: their list, the plan of one, and the report of a run."""

import secrets
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import Count, Q
from django.http import HttpResponse
from django.template.loader import render_to_string

from benchmarks.evaluations import actions, plan_summaries, planner, run_history, run_records
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.evaluation_plan import EvaluationPlan
from benchmarks.evaluations.plan_summaries import PlanSummary
from benchmarks.pages import grid
from benchmarks.pages.private import PrivatePage
from benchmarks.pages.run_estimate import ConfirmForm
from benchmarks.pages.settings import YAML_CODES, yaml_field
from benchmarks.reports import split_tasks
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.runs.launch import launcher
from benchmarks.runs.models import GRADED_OUTCOMES
from benchmarks.runs.results.run_status import load_status
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, parse_dollars
from fullbench.web.forms import Form, format_refusal
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class EvaluationTextForm(Form):
    text = yaml_field(
        14, label="Evaluation", help_text="In YAML. Each block expands to every combination of its lists."
    )
    fields_by_code = dict.fromkeys(
        [*YAML_CODES, Code.FORGE_HOST, Code.BAD_HOST, Code.NOT_FREE, Code.PRICE_UNKNOWN, Code.MATRIX_TOO_LARGE], "text"
    )


class NewEvaluationForm(EvaluationTextForm):
    name = forms.CharField(max_length=100)
    field_order = ["name", "text"]
    fields_by_code = {**EvaluationTextForm.fields_by_code, Code.BAD_NAME: "name", Code.NAME_TAKEN: "name"}


class EvaluationListPage(PrivatePage):
    """A benchmark's evaluations and their runs, with a form for a new evaluation."""

    template = "evaluations/list.html"
    step = "Evaluate"

    def context(self) -> Context:
        runs = run_history.evaluation_runs(self.benchmark).annotate(
            cells=Count("entrants__attempts"),
            graded=Count("entrants__attempts", filter=Q(entrants__attempts__outcome__in=GRADED_OUTCOMES)),
            reused=Count("entrants__attempts__reused"),
        )
        return {"evaluations": self.benchmark.evaluations.all(), "sheet": self.paginate(runs.order_by("-pk"))}

    def form_options(self, name: str) -> Context:
        # The starter file's first line points an editor at the schema, which is of no use on a page.
        _, _, starter_text = render_to_string("evaluations/evaluation.yaml").partition("\n")
        return {"initial": {"text": starter_text}}

    @action(Role.OWNER, NewEvaluationForm)
    def create(self, data: Context) -> HttpResponse:
        if self.benchmark.evaluations.filter(name=evaluation_file.clean_name(data["name"])).exists():
            raise Refusal(Code.NAME_TAKEN, "There is one of that name already.")
        evaluation = actions.save_evaluation(self.member, self.benchmark, data["name"], data["text"])
        return self.done(url=evaluation.get_absolute_url())


class EvaluationPlanPage(PrivatePage):
    """The web page on which a person edits an evaluation's YAML, reads its estimate, and saves or starts it.

    One form holds the YAML, the tasks and the budget, so that each button acts on what is on the screen.
    """

    template = "evaluations/plan.html"
    step = "Evaluate"

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.evaluation = actions.get_evaluation(self.benchmark, address["name"])

    @cached_property
    def text(self) -> str:
        """The evaluation's YAML as posted from the editor, which may be unsaved, or else the saved YAML."""
        typed = self.request.POST.get("text")
        # A browser sends its line ends as CRLF.
        return self.evaluation.text if typed is None else typed.replace("\r\n", "\n")

    @cached_property
    def overrides(self) -> dict[str, str]:
        """The `tasks` and `budget` texts that the request gives in place of the values in the evaluation's YAML.

        If the request has no `tasks` field, the tasks chosen for the evaluation's last run are used, if it is
        unfinished.
        """
        data = self.request.POST if "tasks" in self.request.POST else self.request.GET
        tasks = data["tasks"] if "tasks" in data else self._tasks_of_unfinished_run()
        return {"tasks": str(tasks), "budget": data.get("budget", "")}

    @cached_property
    def summary(self) -> PlanSummary | Refusal:
        try:
            return plan_summaries.summarize_plan(self._plan())
        except Refusal as refusal:
            return refusal

    def context(self) -> Context:
        context: Context = {
            "evaluation": self.evaluation,
            "overrides": self.overrides,
            "is_unsaved": self.text != self.evaluation.text,
            "once": secrets.token_hex(16),
        }
        if isinstance(self.summary, Refusal):
            return context | {"problem": format_refusal(self.summary)}
        return context | {"summary": self.summary}

    def form_options(self, name: str) -> Context:
        return {"initial": {"text": self.text}}

    def obstacle(self, name: str) -> str:
        if name == "start" and isinstance(self.summary, PlanSummary) and self.summary.missing_keys:
            return "It needs a provider key."
        return ""

    @action(Role.MEMBER)
    def replan(self, data: Context) -> HttpResponse:
        return self.show()

    @action(Role.OWNER, EvaluationTextForm)
    def save(self, data: Context) -> HttpResponse:
        actions.save_evaluation(self.member, self.benchmark, self.evaluation.name, data["text"])
        return self.done("It is saved.", f"{self.request.path}?{urlencode(self.overrides)}")

    @action(Role.PRIMARY_OWNER, ConfirmForm)
    def start(self, data: Context) -> HttpResponse:
        run = launcher.start_plan(self.member, self._plan(), confirmed=data["terms"], idempotency_key=data["once"])
        return self.done(url=run.get_absolute_url())

    def _plan(self) -> EvaluationPlan:
        task_refs = self.overrides["tasks"].replace(",", " ").split()
        typed_budget = self.overrides["budget"].strip()
        budget = parse_dollars(typed_budget) if typed_budget else None
        return planner.plan_evaluation(self.member, self.benchmark, self.evaluation.name, self.text, task_refs, budget)

    def _tasks_of_unfinished_run(self) -> str:
        """Returns the tasks chosen for the evaluation's last run, joined by spaces, if that run is unfinished.

        Starting the evaluation with these tasks resumes the run. With no unfinished run, returns an empty string.
        """
        run = run_history.evaluation_runs(self.benchmark, self.evaluation.name).last()
        if not run or run.is_fully_graded():
            return ""
        return " ".join(run_history.chosen_tasks(run))


class EvaluationRunPage(PrivatePage):
    """The web page that shows an evaluation run's report and the grid of its cells, and can cancel the run."""

    template = "evaluations/run.html"
    step = "Evaluate"

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.run = run_history.get_run(self.benchmark, address["number"])

    def context(self) -> Context:
        status = load_status(self.run)
        report = EvaluationReport(run_records.build_record(self.run))
        return {
            "run": self.run,
            "board": report,
            "splits": split_tasks.find_splits(self.run, report.scores),
            "grid": grid.build_grid(self.run),
            "paused": status.pause_reason,
            "error": status.last_error,
            "is_open": status.is_open,
        }

    def live_state(self) -> object:
        return sorted(load_status(self.run).counts.items())

    @action(Role.PRIMARY_OWNER)
    def cancel(self, data: Context) -> HttpResponse:
        cancelled = launcher.cancel_run(self.member, self.run)
        return self.done(f"Cancelled {format_count(cancelled, 'cell')}, and released their credits.")
