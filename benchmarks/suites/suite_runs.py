"""The actions that plan, start and stop a suite's runs, and that run an evaluation on a private suite."""

from collections.abc import Sequence
from pathlib import Path

from django.db.models import QuerySet
from django.utils import timezone

from benchmarks.evaluations import planner, run_records
from benchmarks.evaluations.evaluation_plan import EvaluationPlan
from benchmarks.evaluations.run_records import Conduct, RunRecord, SetupRecord
from benchmarks.runs.launch import catching_up, launcher
from benchmarks.runs.launch.group_plan import GroupPlan
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Run, Version, attempts_of
from benchmarks.runs.versions import task_selection
from benchmarks.suites import change_ids
from benchmarks.suites.models import Suite
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.values import digest_of
from fullbench.workspaces.models import Member, Role


def newest_versions(suite: Suite) -> list[Version]:
    """Returns the newest frozen version of each usable member that has one. Refuses if none has."""
    newest = (
        Version.objects.frozen(each.benchmark).select_related("benchmark").last() for each in suite.usable_members()
    )
    if versions := list(filter(None, newest)):
        return versions
    raise Refusal(Code.NO_VERSION, f"No member of {suite} has a version.", _build_step(suite))


def plan_suite_run(member: Member, suite: Suite, order: Order) -> GroupPlan:
    member.require(Role.MEMBER, suite.workspace_id)
    return catching_up.plan_catching_up(member, newest_versions(suite), order)


def start_suite_run(member: Member, suite: Suite, plan: GroupPlan, confirmed: str = "") -> QuerySet[Run]:
    """Starts or resumes the runs of a plan from `plan_suite_run`, and returns them."""
    runs = catching_up.start_catching_up(member, plan, confirmed)
    change_ids.store_change_ids(newest_versions(suite))
    Suite.objects.filter(pk=suite.pk, first_run_at=None).update(first_run_at=timezone.now())
    return runs


def runs_of(suite: Suite) -> QuerySet[Run]:
    """Returns the runs of a suite's current members."""
    return Run.objects.filter(version__benchmark__in=suite.memberships.filter(dropped_at=None).values("benchmark"))


def cancel_suite_runs(member: Member, suite: Suite) -> int:
    """Cancels the unfinished runs of a suite's members, and returns the number of attempts cancelled."""
    member.require(Role.PRIMARY_OWNER, suite.workspace_id)
    runs = runs_of(suite)
    unfinished = runs.filter(pk__in=attempts_of(runs).open().values("entrant__run"))
    return sum(launcher.cancel_run(member, run) for run in list(unfinished))


def plan_suite_evaluation(
    member: Member,
    suite: Suite,
    name: str,
    text: str,
    budget: int | None,
    file_name: str = "",
    checkout: Path | None = None,
) -> GroupPlan:
    """Returns the plan for an evaluation's YAML text on every member of a private suite that has a ready task."""
    if not suite.is_private:
        message = f"{suite} is public. Evaluations reuse verdicts, so only a private suite has them."
        raise Refusal(Code.PUBLIC_BENCHMARK, message, "Make a suite of local paths or of private benchmarks.")
    plans: list[EvaluationPlan] = []
    for membership in suite.usable_members():
        ready = task_selection.ready_tasks(membership.benchmark)[-(suite.most_per_repository or 0) :]
        if refs := [task.commit.sha for task in ready]:
            plans.append(
                planner.plan_every_cell(member, membership.benchmark, name, text, refs, budget, file_name, checkout)
            )
    if not plans:
        raise Refusal(Code.NO_TASKS, f"No member of {suite} has a task that is ready.", _build_step(suite))
    plans = planner.arrange_stages(plans)
    first = plans[0]
    if first.file.tasks:
        raise Refusal(Code.USAGE, "An evaluation of a suite runs all its tasks.", "Take `tasks` out of its file.")
    return GroupPlan(
        benchmark=first.benchmark,
        setups=first.setups,
        requested_budget=first.requested_budget,
        requested_limit=first.requested_limit,
        parts=[plan for plan in plans if plan.cells],
        tasks=sum(plan.task_count for plan in plans),
        attempts=sum(len(plan.cells) for plan in plans),
        attempts_a_task=first.repetitions,
        is_evaluation=True,
    )


def merge_records(suite: Suite, runs: Sequence[Run]) -> RunRecord:
    """Returns one record for the runs of an evaluation on a suite's members, with each task named after its member."""
    keys = dict(suite.memberships.values_list("benchmark", "key"))
    records = {keys[run.version.benchmark_id]: run_records.build_record(run) for run in runs}
    first = next(iter(records.values()))
    return first.model_copy(
        update={
            "uid": digest_of([record.uid for record in records.values()]),
            "benchmark": suite.name,
            "spent_microdollars": sum(record.spent_microdollars for record in records.values()),
            "all_cells": sum(record.all_cells for record in records.values()),
            "tasks": tuple(f"{key}-{task}" for key, record in records.items() for task in record.tasks),
            "setups": tuple(
                _merge_setups({key: record.setups[index] for key, record in records.items()})
                for index in range(len(first.setups))
            ),
        }
    )


def _merge_setups(parts: dict[str, SetupRecord]) -> SetupRecord:
    first = next(iter(parts.values()))
    observed = [part.observed for part in parts.values()]
    seen = {
        "requests": sum(each.requests for each in observed),
        "refused": sum(each.refused for each in observed),
        "limits": tuple(limit for each in observed for limit in each.limits),
        "models": tuple(sorted({model for each in observed for model in each.models})),
        "server_tools": tuple(sorted({tool for each in observed for tool in each.server_tools})),
    }
    return first.model_copy(
        update={
            "reused": sum(part.reused for part in parts.values()),
            "cut_short": sum(part.cut_short for part in parts.values()),
            "stages": tuple(stage for part in parts.values() for stage in part.stages),
            "conduct": sum((part.conduct for part in parts.values()), Conduct()),
            "observed": first.observed.model_copy(update=seen),
            "errors": tuple(dict.fromkeys(error for part in parts.values() for error in part.errors))[:3],
            "attempts": tuple(
                attempt.model_copy(update={"task": f"{key}-{attempt.task}"})
                for key, part in parts.items()
                for attempt in part.attempts
            ),
        }
    )


def _build_step(suite: Suite) -> NextStep:
    return NextStep("Build the suite.", f"fullbench suite build {suite}")
