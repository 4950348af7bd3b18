"""The pages on which a suite is made, built, run and read."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from benchmarks.pages.base import SuitePage
from benchmarks.pages.new_benchmark import WorkspaceChoiceForm
from benchmarks.pages.run_estimate import OrderForm
from benchmarks.pages.source import WindowForm
from benchmarks.reports import attempt_table, forecasts, suite_report
from benchmarks.reports.leaderboards import Leaderboard
from benchmarks.runs.launch import estimates
from benchmarks.runs.launch.group_plan import GroupPlan
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import attempts_of
from benchmarks.runs.setups import resolver
from benchmarks.suites import actions, building, repository_lists, suite_runs
from benchmarks.suites import results as suite_results
from benchmarks.suites.actions import Candidates
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces.models import Role
from mining import dates
from mining.models import MiningState


class MembersForm(Form):
    repositories = forms.CharField(
        help_text="One a line: a public repository's address, or a benchmark's name. A column of a table works too.",
        widget=forms.Textarea({"rows": 6, "spellcheck": "false"}),
    )
    fields_by_code = dict.fromkeys([Code.BAD_REPOSITORY, Code.HOST_NOT_ALLOWED, Code.PRIVATE_BENCHMARK], "repositories")


class SuiteForm(MembersForm, WindowForm, WorkspaceChoiceForm):
    name = forms.CharField(help_text="Only your workspace sees it.")
    most_per_repository = forms.IntegerField(
        required=False, min_value=1, max_value=10**6, help_text="Optional. Only each one's newest tasks then count."
    )
    field_order = ["name", "repositories", "since", "until", "most_per_repository"]
    fields_by_code = {
        **MembersForm.fields_by_code,
        **WindowForm.fields_by_code,
        **dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name"),
        Code.TEAM_REQUIRED: "workspace",
    }


class NewSuitePage(SignedInPage):
    template = "benchmarks/new_suite.html"

    def form_options(self, name: str) -> Context:
        owned = self.user.memberships.exclude(role=Role.MEMBER).select_related("workspace")
        initial = {"since": dates.default_window_start().isoformat(), "repositories": self.request.GET.get("with", "")}
        return {"members": list(owned.order_by("-workspace__kind", "pk")), "initial": initial}

    @action(None, SuiteForm)
    def create(self, data: Context) -> HttpResponse:
        self.load_member(data["workspace"])
        candidates = actions.find_candidates(self.member, repository_lists.parse_list(data["repositories"]))
        with transaction.atomic():
            suite = actions.create_suite(
                self.member, data["name"], candidates, data["since"], data["until"], data["most_per_repository"]
            )
            actions.queue_mining(self.member, suite)
        _warn_of_problems(self.request, candidates)
        return self.done(f"Created {suite}, and started mining.", suite.get_absolute_url())


class SuiteOverviewPage(SuitePage):
    """The page with a suite's members, its progress and its leaderboard."""

    template = "benchmarks/suite.html"

    def context(self) -> Context:
        suite = self.suite
        results = suite_results.load_results(suite)
        board = Leaderboard(results.standings.results, results.standings.entrants)
        recipes = {each.membership.key: each.version.benchmark.source.recipe for each in results.members}
        benchmarks = [each.benchmark for each in suite.usable_members()]
        attempts = attempts_of(suite_runs.runs_of(suite))
        build = building.builds_of(suite).order_by("pk").last()
        is_mining = any(benchmark.source.state in (MiningState.QUEUED, MiningState.MINING) for benchmark in benchmarks)
        attempts_left = attempts.unfinished().count()
        return {
            "members": suite_report.describe_members(suite, results),
            "board": board,
            "top_panels": self.panels("suite-top"),
            "panels": self.panels("suite"),
            "is_demo": results.standings.is_demo,
            "breakdown": suite_report.break_down(board, results.tasks, recipes),
            "forecast": forecasts.forecast(benchmarks, suite.most_per_repository) if benchmarks else None,
            "build": build,
            "is_mining": is_mining,
            "attempts_left": attempts_left,
            "is_busy": is_mining or attempts_left or (build and not build.finished_at),
            "paused": attempts.filter(state=JobState.PAUSED).last(),
            "price": max((benchmark.prices.validation for benchmark in benchmarks), default=0),
        }

    @action(Role.PRIMARY_OWNER)
    def build(self, data: Context) -> HttpResponse:
        building.queue_build(self.member, self.suite)
        return self.done()

    @action(Role.PRIMARY_OWNER)
    def cancel(self, data: Context) -> HttpResponse:
        return self.done(f"Cancelled {format_count(suite_runs.cancel_suite_runs(self.member, self.suite), 'attempt')}.")

    @action(Role.OWNER, MembersForm)
    def add(self, data: Context) -> HttpResponse:
        candidates = actions.find_candidates(self.member, repository_lists.parse_list(data["repositories"]))
        actions.add_members(self.member, self.suite, candidates)
        actions.queue_mining(self.member, self.suite)
        _warn_of_problems(self.request, candidates)
        return self.done("Added.")

    @action(Role.OWNER, RowForm)
    def drop(self, data: Context) -> HttpResponse:
        names = self.suite.memberships.filter(pk=data["row"]).values_list("benchmark__name", flat=True)
        actions.drop_members(self.member, self.suite, list(names))
        return self.done("Dropped. If it was run, the next version discloses that.")

    @action(Role.PRIMARY_OWNER)
    def delete(self, data: Context) -> HttpResponse:
        actions.delete_suite(self.member, self.suite)
        return self.done(f"Deleted the suite {self.suite}. Its benchmarks are kept.", reverse("benchmarks"))


class SuiteAttemptsDownload(SuitePage):
    def get(self, request: HttpRequest) -> HttpResponse:
        headers = {"Content-Disposition": f'attachment; filename="{self.suite}-attempts.csv"'}
        response = HttpResponse(content_type="text/csv; charset=utf-8", headers=headers)
        attempt_table.write_csv(self.member, [each.benchmark for each in self.suite.memberships.all()], response)
        return response


class ConfirmForm(Form):
    terms = forms.CharField(widget=forms.HiddenInput)


class StartSuiteRunPage(SuitePage):
    """The page on which a person chooses entrants for every member, reads one estimate, and starts."""

    template = "benchmarks/suite_run.html"

    @cached_property
    def choices(self) -> OrderForm:
        """The form with the entrants. It is in the address, so a confirmation is posted to the same choices."""
        return OrderForm(self.request.GET or None)

    @cached_property
    def plan(self) -> GroupPlan | None:
        try:
            if self.choices.is_valid():
                data: dict[str, Any] = self.choices.cleaned_data
                order = Order(data["entrant"], data["repetitions"], data["budget"], data["limit"])
                return suite_runs.plan_suite_run(self.member, self.suite, order)
        except Refusal as refusal:
            self.choices.add_refusal(refusal)
        return None

    def context(self) -> Context:
        plan = self.plan
        return {
            "plan": plan,
            "estimate": estimates.describe_plan(plan) if plan else [],
            "choices": self.choices,
            "offered": resolver.offered_names(),
            "chosen": self.request.GET.getlist("entrant"),
        }

    def obstacle(self, name: str) -> str:
        if self.plan and self.plan.missing_keys:
            return f"The workspace has no key for {self.plan.providers_without_key[0].title}."
        return estimates.describe_shortfall(self.plan) if self.plan else ""

    @action(Role.PRIMARY_OWNER, ConfirmForm)
    def start(self, data: Context) -> HttpResponse:
        if not self.plan:
            raise Refusal(Code.ESTIMATE_CHANGED, "The estimate has changed since you saw it.", "Read it again.")
        suite_runs.start_suite_run(self.member, self.suite, self.plan, data["terms"])
        return self.done(url=self.suite.get_absolute_url())


def _warn_of_problems(request: HttpRequest, candidates: Candidates) -> None:
    for repository, problem in list(candidates.problems.items())[:10]:
        messages.warning(request, f"Left out {repository}: {problem}")
