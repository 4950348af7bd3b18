"""Builds, runs and reports on suites at the command line."""

from collections import Counter
from collections.abc import Callable, Sequence

from django.db.models import QuerySet
from django.utils import timezone

from benchmarks.cli import reports, runs
from benchmarks.cli.base import shorten, wait_for_jobs
from benchmarks.models import Benchmark
from benchmarks.reports import forecasts, suite_report
from benchmarks.reports.leaderboards import Leaderboard
from benchmarks.runs.launch.group_plan import GroupPlan
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Run
from benchmarks.runs.results.run_status import RunState, load_status
from benchmarks.suites import building, suite_runs
from benchmarks.suites import results as suite_results
from benchmarks.suites.building import Wait
from benchmarks.suites.models import Suite
from benchmarks.suites.results import SuiteResults
from benchmarks.tasks.grades import Grade
from benchmarks.tasks.models import Task
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member, Role
from sandboxes import backends


def work_through(terminal: Terminal, advance: Callable[[], Wait | None]) -> None:
    """Runs the jobs that `advance` queues, beside any worker, until it has no more."""
    while wait := advance():
        wait_for_jobs(terminal, wait.label, wait.jobs)


def mine(terminal: Terminal, member: Member, suite: Suite) -> JsonFields:
    """Mines every member, prints the forecast, and returns it for `--json`."""
    builder = building.suite_builder(member, suite, timezone.now())
    work_through(terminal, builder.mine)
    building.record_problems(suite, builder)
    return _show_suite_forecast(terminal, suite)


def build(terminal: Terminal, member: Member, suite: Suite) -> JsonFields:
    """Mines, drafts, validates and freezes every member. It prints the forecast after mining, and returns it."""
    member.require(Role.PRIMARY_OWNER, suite.workspace_id)
    backends.current_backend()
    builder = building.suite_builder(member, suite, timezone.now())
    work_through(terminal, builder.mine)
    fields = _show_suite_forecast(terminal, suite)
    work_through(terminal, builder.advance)
    building.record_problems(suite, builder)
    grades = Counter(
        Task.objects.filter(benchmark__in=builder.benchmarks, exclusion="").values_list("grade", flat=True)
    )
    if grades[Grade.DOUBTFUL] or grades[Grade.UNFAIR]:
        counts = ", ".join(f"{grades[grade]:,} {grade}" for grade in Grade)
        terminal.say(f"Grades: {counts}. For the reasons: fullbench audit {suite}")
    if waiting := building.count_awaiting_a_person(builder.benchmarks):
        terminal.say(f"Left out until a person edits or approves them: {format_count(waiting, 'draft')}.")
    return fields


def show_forecast(terminal: Terminal, benchmarks: Sequence[Benchmark], suite: Suite | None = None) -> JsonFields:
    """Prints the forecast for one benchmark, or for a suite's members, and how to get more tasks if it has too few."""
    forecast = forecasts.forecast(benchmarks, suite.most_per_repository if suite else None)
    terminal.say("\n" + "\n".join(forecast.in_words))
    if forecast.needs_more and suite:
        terminal.say(f"For more tasks: fullbench suite add {suite} REPO…")
    elif forecast.needs_more:
        command = f"fullbench suite create NAME {benchmarks[0]} REPO…"
        terminal.say(f"One repository is not enough here. A suite joins several: {command}")
    return {"forecast": forecast.as_json()}


def run_order(terminal: Terminal, member: Member, suite: Suite, order: Order, confirmed: bool) -> JsonFields:
    """Prints one estimate for an order on every member, asks, runs it, and prints the report."""
    plan = suite_runs.plan_suite_run(member, suite, order)
    runs.show_estimate(terminal, plan)
    runs.confirm(terminal, plan, confirmed)
    started = suite_runs.start_suite_run(member, suite, plan)
    runs.wait_for_runs(terminal, member, started)
    fields = show_report(terminal, suite)
    return {**fields, "complete": show_ending(terminal, started)}


def show_ending(terminal: Terminal, started: QuerySet[Run]) -> bool:
    """Prints what runs that share a budget have cost and why any is unfinished. Returns whether all are finished."""
    statuses = [load_status(run) for run in started]
    if paid := next((status.run for status in statuses if status.run.paid_entrants().exists()), None):
        terminal.announce(f"Model cost so far: {format_dollars(paid.budget_spent())}.")
    unfinished = next((status for status in statuses if status.state != RunState.FINISHED), None)
    if unfinished:
        problem = f"{unfinished.run.version.benchmark}: {runs.explain_unfinished(unfinished)}"
        terminal.announce(f"{problem}\n{runs.resume_advice(unfinished)}", "yellow")
    return not unfinished


def show_dry_run(terminal: Terminal, plan: GroupPlan) -> JsonFields:
    runs.show_estimate(terminal, plan)
    runs.show_obstacles(terminal, plan)
    return {"estimate": plan.summarize().as_json()}


def show_members(terminal: Terminal, suite: Suite, results: SuiteResults | None = None) -> JsonFields:
    statuses = suite_report.describe_members(suite, results or suite_results.load_results(suite))
    rows = [
        (each.membership.benchmark, shorten(str(each.membership.benchmark.source)), f"{each.tasks:,}", each.note)
        for each in statuses
    ]
    terminal.say()
    terminal.table(["Member", "Repository", "Tasks", ""], rows)
    members = [
        {
            "name": each.membership.benchmark.name,
            "repository": each.membership.benchmark.source.repository,
            "recipe": each.membership.benchmark.source.recipe,
            "version": each.version.number if each.version else None,
            "tasks": each.tasks,
            "problem": each.membership.absence or each.membership.problem or None,
        }
        for each in statuses
    ]
    return {"name": suite.name, "private": suite.is_private, "members": members}


def show_report(terminal: Terminal, suite: Suite) -> JsonFields:
    """Prints a suite's members, its leaderboard, and its scores by repository and by language."""
    results = suite_results.load_results(suite)
    fields = show_members(terminal, suite, results) | reports.show_standings(terminal, suite.name, results.standings)
    board = Leaderboard(results.standings.results, results.standings.entrants)
    recipes = {each.membership.key: each.version.benchmark.source.recipe for each in results.members}
    breakdown = suite_report.break_down(board, results.tasks, recipes)
    labels = [line.label for line in breakdown.entrants]
    if labels:
        for heading, rows in (("Repository", breakdown.by_member), ("Language", breakdown.by_language)):
            terminal.say()
            terminal.table([heading, "Tasks", *labels], [(row.name, row.tasks, *row.scores) for row in rows])
        terminal.say(breakdown.robustness)
    return {**fields, "version": suite.version}


def _show_suite_forecast(terminal: Terminal, suite: Suite) -> JsonFields:
    benchmarks = [each.benchmark for each in suite.usable_members()]
    return show_forecast(terminal, benchmarks, suite) if benchmarks else {}
