"""The action that validates tasks, and its job."""

import time
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from benchmarks.models import Benchmark
from benchmarks.tasks import git_objects, recipe_images
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.preparation import task_preparer
from benchmarks.tasks.validation import checks
from benchmarks.tasks.validation.checks import Examination, Findings
from benchmarks.tasks.validation.pinned_validator import Confirmation
from fullbench.credits import ledger
from fullbench.host import storage
from fullbench.jobs import lanes
from fullbench.jobs.kinds import RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import sanitize
from fullbench.util.values import canonical_json
from fullbench.workspaces.models import Member, Role
from sandboxes.builds.errors import BuildFailed

# A build stops at the first dependency that it cannot fetch.
_MOST_MENDS = 3


def validate_tasks(
    member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None = None, limit: int | None = None
) -> JobQuerySet[Validation]:
    """Queues the tasks that have no verdict, and returns the jobs to wait for.

    Naming an invalid one retries it, and so does naming a valid one that has an earlier release's grading.
    """
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    recipe_images.require_image(benchmark.source.effective_recipe)
    with transaction.atomic():
        benchmark.lock()
        revalidate_old_grading(benchmark, tasks or [])
        ours = Task.objects.create_missing(benchmark)
        if tasks is None:
            chosen = [task for task in ours.filter(exclusion="") if task.validity in ("pending", "error")]
        else:
            chosen = [task for task in ours.filter(pk__in=[task.pk for task in tasks]) if task.validity != "valid"]
        for task in chosen[:limit]:
            if not task.validation or task.validity != "pending":
                task.validation = task.validations.create()
                task.save(update_fields=["validation"])
        jobs = JobQuerySet[Validation](Validation).filter(pk__in=[task.validation_id for task in chosen[:limit]])
        ledger.reserve(member.workspace, jobs.unfinished(), benchmark.prices.validation, f"validating {benchmark}")
        lanes.wake("sandbox")
    return jobs


@transaction.atomic
def revalidate_old_grading(benchmark: Benchmark, tasks: Sequence[Task]) -> int:
    """Queues a free validation of each of those tasks that has an earlier release's grading. Returns how many."""
    benchmark.lock()
    ids = [task.pk for task in tasks]
    outdated = list(benchmark.tasks.filter(pk__in=ids, validation__has_old_grading=True))
    for task in outdated:
        task.validation = task.validations.create(is_charged=True)
        task.save(update_fields=["validation"])
    if outdated:
        lanes.wake("sandbox")
    return len(outdated)


@transaction.atomic
def cancel_unfinished(benchmark: Benchmark, tasks: QuerySet[Task]) -> None:
    """Cancels those tasks' validations that have no verdict yet, and releases their credits."""
    benchmark.lock()
    validations = JobQuerySet[Validation](Validation).filter(task__in=tasks)
    validations.cancel()
    cancelled = validations.filter(state=JobState.CANCELLED)
    ledger.release(benchmark.workspace, cancelled, f"validating {benchmark}")
    tasks.filter(validation__state=JobState.CANCELLED).update(validation=None)


def run_validation(validation: Validation) -> RecordResult:
    started, task = time.monotonic(), validation.task
    if not Task.objects.in_window(task.benchmark).filter(pk=task.pk).exists():
        # The window has moved past its commit since it was queued.
        cancel_unfinished(task.benchmark, Task.objects.filter(pk=task.pk))
        return lambda: None
    with task_preparer.preparer(task) as preparer:
        findings = _best(preparer)
        if blueprint := findings.blueprint:
            validation.packs = git_objects.store_task(task.benchmark.source, preparer.holder, blueprint)
            validation.blueprint_digest = storage.put(canonical_json(blueprint))
    validation.checks = [check.as_json() for check in findings.all_checks()]
    validation.dropped_tests = [sanitize(test) for test in findings.dropped_tests]
    validation.strength, validation.seconds = findings.strength, time.monotonic() - started
    fields = ["checks", "dropped_tests", "strength", "seconds", "blueprint_digest", "packs"]

    def record() -> None:
        validation.save(update_fields=fields)
        ledger.charge(task.benchmark.workspace, validation)

    return record


def give_up(validation: Validation) -> None:
    ledger.refund(validation.task.benchmark.workspace, validation)


def _best(preparer: task_preparer.Preparer) -> Findings:
    """Those of the first way in which the commit's tests can judge it; failing that, of the nearest."""
    try:
        usual = preparer.usual()
    except BuildFailed as error:
        return Findings(checks={"builds": checks.unbuilt(error).check})
    if preparer.pinned:
        return Confirmation(usual).run()
    first = Examination(usual).run()
    for _ in range(_MOST_MENDS):
        if first.loss == "unbuilt" and (mended := preparer.mended(usual, first.checks["builds"].log)):
            usual, first = mended, Examination(mended).run()
    tried = [first]
    for other in preparer.others(usual, first.loss) if first.loss else ():
        tried.append(Examination(other).run())
        if not tried[-1].loss:
            return tried[-1]
    if first.is_provisional:
        return Examination(usual, strictly=False).run()
    return max(tried, key=lambda findings: (findings.loss == "nothing_fails", findings.loss == "fix_fails"))
