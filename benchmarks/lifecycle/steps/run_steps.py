"""Computes the progress of the steps that use a benchmark's tasks: Freeze and Run, or Evaluate."""

from collections import Counter
from dataclasses import replace

from django.db.models import Q
from django.urls import reverse

from benchmarks.evaluations import run_history
from benchmarks.lifecycle.steps.task_steps import as_working
from benchmarks.models import Benchmark
from benchmarks.runs.launch import orders
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Run, Version
from benchmarks.runs.results.run_status import RunState, RunStatus, load_status
from benchmarks.runs.versions import freezer
from benchmarks.runs.versions.task_selection import OVER_THE_LIMIT
from benchmarks.tasks.states import Standing, TaskCounts
from fullbench.hooks import Step, StepState
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_exact_dollars

# Matches the runs that have an entrant other than a control.
_HAS_AGENT = Q(entrants__setup__data__agent__client__isnull=False)


def freeze_step(benchmark: Benchmark, counts: TaskCounts) -> Step:
    """Returns the state, summary and next command of a benchmark's Freeze step.

    The step is done when the latest freeze has succeeded, even if the tasks have changed since.
    """
    version = benchmark.versions.filter(evaluation="").order_by("pk").last()
    command = f"fullbench freeze {benchmark}"
    if version is None:
        return Step("Freeze", StepState.WAITING, "no version yet", command, advice="Freeze a version")
    if version.refusal:
        return Step("Freeze", StepState.FAILED, version.refusal, command, advice="Freeze again")
    if version.number is None:
        checks = freezer.control_checks(version)
        done = checks.filter(state=JobState.DONE).count()
        step = Step("Freeze", StepState.WORKING, "trying the controls", command, done, checks.count())
        return as_working(step, checks)
    task_count = version.tasks.count()
    summary = f"version {version.number}: {format_count(task_count, 'task')}"
    if version.exclusions:
        summary += f", {len(version.exclusions):,} left out"
    if _has_changed_since(version, task_count, benchmark, counts):
        summary += "; later changes need a new one"
    return Step("Freeze", StepState.DONE, summary)


def current_run(version: Version | None) -> Run | None:
    """Returns a version's newest run that still has open attempts, or else its newest run that includes an agent.

    Returns None if the version has neither.
    """
    runs = Run.objects.filter(version=version)
    open_attempts = JobQuerySet[Attempt](Attempt).filter(entrant__run__in=runs).open()
    return runs.filter(pk__in=open_attempts.values("entrant__run")).last() or runs.filter(_HAS_AGENT).last()


def run_step(benchmark: Benchmark, version: Version | None) -> Step:
    """Returns the state, summary and next command of a benchmark's Run step.

    They describe the version's newest run with open attempts, or else its newest run that includes an agent. The step
    is done when that run has finished, or when it was cancelled and another run with an agent is fully graded.
    """
    run = current_run(version)
    if not run:
        summary = "only controls have run" if Run.objects.filter(version=version).exists() else "no run yet"
        page = reverse("start-run", args=[benchmark.pk, version.number]) if version else ""
        command = f"fullbench run {benchmark} --entrant CLIENT:MODEL"
        return Step("Run", StepState.WAITING, summary, command, page=page, advice="Start a run")

    status = load_status(run)
    summary = f"{status.graded:,} of {format_count(status.total, 'attempt')} graded"
    if status.state == RunState.FINISHED:
        return Step("Run", StepState.DONE, summary)
    step = Step("Run", StepState.WAITING, summary, resume_command(benchmark, status), advice="Resume the run")
    if status.state == RunState.RUNNING:
        return _with_progress(step, status)
    if status.state == RunState.PAUSED:
        return replace(step, summary=f"{summary}; paused. {status.pause_reason}")
    if status.state == RunState.CANCELLED:
        state = StepState.DONE if _has_graded_run(version) else StepState.WAITING
        return replace(step, state=state, summary=f"{summary}; cancelled")
    return replace(step, state=StepState.FAILED, summary=f"{summary}; the rest were lost")


def evaluate_step(benchmark: Benchmark) -> Step:
    """Returns the state, summary and next command of a private benchmark's Evaluate step.

    The step is done when the benchmark's newest evaluation run has finished.
    """
    page = reverse("evaluations", args=[benchmark.pk])
    run = run_history.evaluation_runs(benchmark).last()
    if not run:
        command = "fullbench evaluate --dry-run"
        return Step("Evaluate", StepState.WAITING, "no run yet", command, page=page, advice="Compare setups")

    name = run.version.evaluation
    status = load_status(run)
    summary = f"{name}: {status.graded:,} of {format_count(status.total, 'cell')} graded"
    command = f"fullbench evaluate {name}"
    if status.state == RunState.FINISHED:
        return Step("Evaluate", StepState.DONE, summary, command, page=page)
    if task_refs := run_history.chosen_tasks(run):
        command += f" --task {' '.join(task_refs)}"
    step = Step("Evaluate", StepState.WAITING, summary, command, page=page, advice=f"Run {name} again")
    return _with_progress(step, status) if status.state == RunState.RUNNING else step


def resume_command(benchmark: Benchmark, status: RunStatus) -> str:
    """Returns the command line that resumes a version's run, with a `--budget` to fill in if its budget is spent."""
    order = orders.order_to_resume(status.run)
    command = f"fullbench run {benchmark} --entrant {' '.join(order.entrants)}"
    if order.limit:
        command += f" --limit {format_exact_dollars(order.limit)}"
    if status.is_budget_spent:
        command += " --budget MORE_USD"
    return command


def _with_progress(step: Step, status: RunStatus) -> Step:
    step = replace(step, done=status.total - status.unfinished, total=status.total)
    return as_working(step, status.run.attempts())


def _has_graded_run(version: Version | None) -> bool:
    """Returns whether a version has a fully graded run that includes an agent, and not only the controls."""
    ungraded = Attempt.objects.exclude(outcome__in=GRADED_OUTCOMES)
    return Run.objects.filter(_HAS_AGENT, version=version).exclude(pk__in=ungraded.values("entrant__run")).exists()


def _has_changed_since(version: Version, task_count: int, benchmark: Benchmark, counts: TaskCounts) -> bool:
    """Returns whether the benchmark's ready tasks, specs or exclusions have changed since `version` was frozen.

    `task_count` is the number of tasks in that version.
    """
    standings = counts.count_by("standing")
    exclusions = Counter(exclusion["code"] for exclusion in version.exclusions)
    if standings[Standing.READY] != task_count + exclusions[freezer.FAILED_CONTROL] and not exclusions[OVER_THE_LIMIT]:
        return True
    if standings[Standing.EXCLUDED] < exclusions[Standing.EXCLUDED]:
        return True
    changed_later = Q(spec__approved_at__gt=version.frozen_at) | Q(excluded_at__gt=version.frozen_at)
    return benchmark.tasks.filter(changed_later).exists()
