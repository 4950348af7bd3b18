"""The tools that make, build, run and read suites."""

from datetime import date
from typing import Annotated

from django.db import transaction
from pydantic import Field

from benchmarks.reports import forecasts, suite_report
from benchmarks.reports.figures import DEMO_NOTICE
from benchmarks.reports.leaderboards import Leaderboard
from benchmarks.runs.launch import estimates
from benchmarks.runs.launch.group_plan import GroupEstimate, GroupPlan
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import attempts_of
from benchmarks.scoring.results import Row
from benchmarks.suites import actions, building, suite_runs
from benchmarks.suites import results as suite_results
from benchmarks.suites.actions import Candidates
from benchmarks.suites.models import Suite
from benchmarks.suites.repository_lists import MAX_ENTRIES, Entry
from benchmarks.tools.runs import Budget, Entrants, Limit, Repetitions
from fullbench.agent_api.registry import READ, WRITE, tool
from fullbench.agent_api.tool_types import (
    Done,
    Id,
    Listing,
    Name,
    PageNumber,
    Untrusted,
    paginate,
    parse_optional_dollars,
    untrusted,
)
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role
from mining import dates

Members = Annotated[
    list[Name], Field(max_length=MAX_ENTRIES, description="Public repositories' addresses, or benchmarks' names.")
]
Day = Annotated[Name, Field(description="YYYY-MM-DD, for the window of each new benchmark.")]


class SuiteName(Value):
    suite_id: int
    name: str


class MemberFacts(Value):
    benchmark_id: int
    name: str
    repository: str
    tasks: int
    note: Untrusted | None


class SuiteFacts(SuiteName):
    members: list[MemberFacts]
    left_out: list[Untrusted] = Field(description="The repositories of this call that cannot be members, and why.")
    forecast: str
    is_building: bool
    attempts_left: int
    problem: Untrusted | None
    conclusion: str
    leaderboard: list[Row] = Field(description="Rates are in parts per million.")
    url: str


class SuiteRunEstimate(Value):
    in_words: str
    estimate: GroupEstimate
    confirmed_estimate: str


@tool("Suites", Role.OWNER, WRITE, "new-suite.create")
def create_suite(
    caller: Caller,
    name: Name,
    members: Members,
    since: Day = "",
    until: Day = "",
    most_per_repository: Annotated[
        Id | None, Field(le=10**6, description="Only each one's newest tasks count.")
    ] = None,
) -> SuiteFacts:
    """Makes one leaderboard across several repositories, and starts mining them, for free."""
    candidates = actions.find_candidates(caller.member, list(map(Entry, members)))
    with transaction.atomic():
        suite = actions.create_suite(caller.member, name, candidates, _day(since), _day(until), most_per_repository)
        actions.queue_mining(caller.member, suite)
    return _describe(suite, candidates)


@tool("Suites")
def list_suites(caller: Caller, page: PageNumber = 1) -> Listing[SuiteName]:
    """Lists the workspace's suites."""
    return paginate(Suite.objects.of(caller.member), page, lambda suite: SuiteName(suite_id=suite.pk, name=suite.name))


@tool("Suites")
def get_suite(caller: Caller, suite_id: Id) -> SuiteFacts:
    """Returns a suite's members, forecast, progress and leaderboard. Poll it while it builds or runs."""
    return _describe(find_suite(caller, suite_id))


@tool("Suites", Role.OWNER, WRITE, "suite.add", "suite.drop")
def change_suite_members(
    caller: Caller, suite_id: Id, add: Members | None = None, drop: Members | None = None
) -> SuiteFacts:
    """Adds and drops members. After a run, the suite's page discloses that, with each such member's results."""
    suite = find_suite(caller, suite_id)
    candidates = actions.find_candidates(caller.member, list(map(Entry, add))) if add else None
    with transaction.atomic():
        if candidates:
            actions.add_members(caller.member, suite, candidates)
            actions.queue_mining(caller.member, suite)
        actions.drop_members(caller.member, suite, drop or [])
    return _describe(suite, candidates)


@tool("Suites", Role.PRIMARY_OWNER, WRITE, "suite.build")
def build_suite(
    caller: Caller,
    suite_id: Id,
    may_take_credits: Annotated[bool, Field(description="The person has agreed to what validation costs.")] = False,
) -> SuiteFacts:
    """Starts mining, drafting, validating and freezing every member, and approves the clean drafts unread."""
    suite = find_suite(caller, suite_id)
    price = max(each.benchmark.prices.validation for each in suite.current_members())
    if price and not may_take_credits:
        message = f"Building takes up to {format_count(price, 'credit')} for each new eligible commit."
        raise Refusal(Code.CONFIRMATION_REQUIRED, message, "Have the person agree, and send may_take_credits.")
    building.queue_build(caller.member, suite)
    return _describe(suite)


@tool("Suites", Role.MEMBER, READ)
def estimate_suite_run(
    caller: Caller,
    suite_id: Id,
    entrants: Entrants,
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
) -> SuiteRunEstimate:
    """Estimates what is left to run on every member. Show `in_words` to the person, and have them agree."""
    plan = _plan(caller, find_suite(caller, suite_id), entrants, repetitions, budget_usd, limit_usd)
    return SuiteRunEstimate(
        in_words=" ".join(estimates.describe_plan(plan)),
        estimate=plan.summarize(),
        confirmed_estimate=plan.confirmation_digest(),
    )


@tool("Suites", Role.PRIMARY_OWNER, WRITE, "start-suite-run.start")
def start_suite_run(
    caller: Caller,
    suite_id: Id,
    entrants: Entrants,
    confirmed_estimate: Annotated[Name, Field(min_length=1, description="From estimate_suite_run.")],
    repetitions: Repetitions = None,
    budget_usd: Budget = None,
    limit_usd: Limit = None,
) -> SuiteFacts:
    """Starts or resumes the runs of every member, under one budget. It spends money, but never twice."""
    suite = find_suite(caller, suite_id)
    plan = _plan(caller, suite, entrants, repetitions, budget_usd, limit_usd)
    suite_runs.start_suite_run(caller.member, suite, plan, confirmed_estimate)
    return _describe(suite)


@tool("Suites", Role.PRIMARY_OWNER, WRITE, "suite.cancel")
def cancel_suite_run(caller: Caller, suite_id: Id) -> SuiteFacts:
    """Cancels the attempts that are left on every member. What is graded is kept."""
    suite = find_suite(caller, suite_id)
    suite_runs.cancel_suite_runs(caller.member, suite)
    return _describe(suite)


@tool("Suites", Role.PRIMARY_OWNER, WRITE, "suite.delete", is_destructive=True)
def delete_suite(caller: Caller, suite_id: Id) -> Done:
    """Deletes a suite that was never published. Its benchmarks and their results are kept."""
    actions.delete_suite(caller.member, find_suite(caller, suite_id))
    return Done(message="The suite is deleted.")


def find_suite(caller: Caller, suite_id: int) -> Suite:
    if suite := Suite.objects.of(caller.member).filter(pk=suite_id).first():
        return suite
    raise Refusal(Code.NOT_FOUND, f"The workspace has no suite {suite_id}.", "Call list_suites.")


def _day(typed: str) -> date | None:
    return dates.parse_date(typed) if typed else None


def _plan(
    caller: Caller, suite: Suite, entrants: list[str], repetitions: int | None, budget: str | None, limit: str | None
) -> GroupPlan:
    order = Order(entrants, repetitions, parse_optional_dollars(budget), parse_optional_dollars(limit))
    return suite_runs.plan_suite_run(caller.member, suite, order)


def _describe(suite: Suite, candidates: Candidates | None = None) -> SuiteFacts:
    results = suite_results.load_results(suite)
    board = Leaderboard(results.standings.results, results.standings.entrants)
    benchmarks = [each.benchmark for each in suite.usable_members()]
    is_mined = benchmarks and not any(benchmark.source.has_more for benchmark in benchmarks)
    attempts = attempts_of(suite_runs.runs_of(suite))
    build = building.builds_of(suite).order_by("pk").last()
    stopped = attempts.filter(state=JobState.PAUSED).last() or (
        build if build and build.state == JobState.FAILED else None
    )
    return SuiteFacts(
        suite_id=suite.pk,
        name=suite.name,
        members=[
            MemberFacts(
                benchmark_id=each.membership.benchmark_id,
                name=each.membership.benchmark.name,
                repository=each.membership.benchmark.source.repository,
                tasks=each.tasks,
                note=untrusted(each.note) if each.note else None,
            )
            for each in suite_report.describe_members(suite, results)
        ],
        left_out=[untrusted(f"{name}: {why}") for name, why in (candidates.problems if candidates else {}).items()],
        forecast=" ".join(forecasts.forecast(benchmarks, suite.most_per_repository).in_words) if is_mined else "",
        is_building=bool(build and not build.finished_at),
        attempts_left=attempts.unfinished().count(),
        problem=untrusted(stopped.error) if stopped else None,
        conclusion=f"{DEMO_NOTICE} {board.conclusion}" if results.standings.is_demo else board.conclusion,
        leaderboard=list(results.standings.results.rows),
        url=site.origin() + suite.get_absolute_url(),
    )
