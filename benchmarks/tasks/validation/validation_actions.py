"""The actions that queue and cancel validations, with their credits, and the validation job."""

import time
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from benchmarks.models import Benchmark
from benchmarks.tasks import git_objects, recipe_images
from benchmarks.tasks.models import Task, Validation, Validity
from benchmarks.tasks.preparation.task_preparer import open_preparer
from benchmarks.tasks.specs import finishing
from benchmarks.tasks.validation import evidence_gathering, parallel_runs
from benchmarks.tasks.validation.checks import CheckName
from benchmarks.tasks.validation.common_cause import find_common_cause
from benchmarks.tasks.validation.harness_search import validate_with_fallbacks
from fullbench.credits import ledger
from fullbench.host import storage
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import sanitize
from fullbench.util.values import canonical_json
from fullbench.workspaces.models import Member, Role


def validate_tasks(
    member: Member,
    benchmark: Benchmark,
    tasks: Sequence[Task] | None = None,
    limit: int | None = None,
    *,
    is_all: bool = False,
) -> JobQuerySet[Validation]:
    """Queues a validation for each task that is not yet known to be valid or invalid, and returns the jobs to wait for.

    It considers the given `tasks`, or by default all that are not excluded, and takes at most `limit` of them. It
    reserves credits for the validations. A task that is listed in `tasks` is validated again if it is invalid, or if it
    was validated under an earlier Fullbench release's grading.

    If no tasks are given, or `is_all` says that nobody picked them one by one, the validations stop early once most
    commits are being lost to one cause. Asking again while that cause stands validates the rest.
    """
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    recipe_images.require_image(benchmark.source.effective_recipe)
    with transaction.atomic():
        benchmark.lock()
        revalidate_old_grading(benchmark, tasks or [])
        chosen = _tasks_to_validate(benchmark, tasks)
        if limit is not None:
            # A task whose spec leaks cannot be run even if it is valid, so it must not take another's place.
            chosen = sorted(chosen, key=lambda task: bool(task.spec and task.spec.leaks))[:limit]
        may_stop_early = (tasks is None or is_all) and not find_common_cause(benchmark)
        for task in chosen:
            if not task.validation or task.validity != Validity.PENDING:
                task.validation = task.validations.create(may_stop_early=may_stop_early)
                task.save(update_fields=["validation"])
        jobs = JobQuerySet[Validation](Validation).filter(pk__in=[task.validation_id for task in chosen])
        ledger.reserve(member.workspace, jobs.unfinished(), benchmark.prices.validation, f"validating {benchmark}")
        lanes.wake(Lane.SANDBOX)
    return jobs


@transaction.atomic
def revalidate_old_grading(benchmark: Benchmark, tasks: Sequence[Task]) -> int:
    """Queues a free validation of each given task that was validated under an earlier Fullbench release's grading.

    Returns the number of validations that it queued.
    """
    benchmark.lock()
    outdated = list(benchmark.tasks.filter(pk__in=[task.pk for task in tasks], validation__has_old_grading=True))
    for task in outdated:
        task.validation = task.validations.create(is_charged=True)
        task.save(update_fields=["validation"])
    if outdated:
        lanes.wake(Lane.SANDBOX)
    return len(outdated)


@transaction.atomic
def cancel_unfinished(benchmark: Benchmark, tasks: QuerySet[Task]) -> None:
    """Cancels these tasks' validations that have no verdict yet, and releases their credits."""
    benchmark.lock()
    validations = JobQuerySet[Validation](Validation).filter(task__in=tasks)
    validations.cancel()
    cancelled = validations.filter(state=JobState.CANCELLED)
    ledger.release(benchmark.workspace, cancelled, f"validating {benchmark}")
    tasks.filter(validation__state=JobState.CANCELLED).update(validation=None, grade="")


def run_validation(validation: Validation) -> RecordResult:
    """Validates a task, and returns the function that saves the result and charges the validation's credits.

    A valid task's blueprint and git objects are stored. The validation is cancelled instead if its commit is no longer
    in the benchmark's window. If most commits are being lost to one cause, those that wait are cancelled with it.
    """
    started = time.monotonic()
    task = validation.task
    if not Task.objects.in_window(task.benchmark).filter(pk=task.pk).exists():
        # The window has moved past the commit since the job was queued.
        cancel_unfinished(task.benchmark, Task.objects.filter(pk=task.pk))
        return lambda: None
    if validation.may_stop_early and find_common_cause(task.benchmark):
        waiting = task.benchmark.tasks.filter(validation__may_stop_early=True, validation__state=JobState.QUEUED)
        cancel_unfinished(task.benchmark, Task.objects.filter(pk__in=[task.pk, *waiting.values_list("pk", flat=True)]))
        return lambda: None
    with open_preparer(task) as preparer, parallel_runs.allowed_while(lambda: lanes.has_spare_slots(Lane.SANDBOX)):
        report = validate_with_fallbacks(preparer, task.record_current_check)
        if report.runs:
            task.record_current_check(CheckName.ACCEPTS_VARIANTS)
            evidence = evidence_gathering.gather_evidence(task, report.runs)
            report.checks[CheckName.ACCEPTS_VARIANTS] = evidence_gathering.variants_check(evidence)
            validation.set_evidence(evidence)
        if report.blueprint:
            validation.packs = git_objects.store_task(task.benchmark.source, preparer.trees, report.blueprint)
            validation.blueprint_digest = storage.put(canonical_json(report.blueprint))
    validation.checks = [check.as_json() for check in report.all_checks()]
    validation.dropped_tests = [sanitize(test) for test in report.flaky_tests]
    validation.seconds = time.monotonic() - started

    def record() -> None:
        results = ["checks", "dropped_tests", "strength", "evidence", "seconds", "blueprint_digest", "packs"]
        validation.save(update_fields=results)
        ledger.charge(task.benchmark.workspace, validation)
        finishing.finish_and_grade(task.pk)

    return record


def refund_validation(validation: Validation) -> None:
    """Returns the credits of a validation that ended in an error, and so gave no verdict."""
    ledger.refund(validation.task.benchmark.workspace, validation)


def _tasks_to_validate(benchmark: Benchmark, named: Sequence[Task] | None) -> list[Task]:
    in_window = Task.objects.create_missing(benchmark)
    if named is None:
        return [task for task in in_window.filter(exclusion="") if task.validity in (Validity.PENDING, Validity.ERROR)]
    return [task for task in in_window.filter(pk__in=[task.pk for task in named]) if task.validity != Validity.VALID]
