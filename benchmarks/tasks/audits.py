"""The action and the job that gather evidence for the tasks that an earlier release validated without any."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from benchmarks.models import Benchmark
from benchmarks.tasks import recipe_images
from benchmarks.tasks.models import Audit, Task
from benchmarks.tasks.preparation.task_preparer import open_preparer
from benchmarks.tasks.specs import finishing
from benchmarks.tasks.validation import evidence_gathering, mutants, parallel_runs
from benchmarks.tasks.validation.mutant_grader import MutantGrader
from benchmarks.tasks.validation.strength import MAX_PARTS_LEFT_OUT
from benchmarks.tasks.validation.task_runner import TaskRunner
from benchmarks.tasks.validation.valid_runs import FirstRuns, ValidRuns
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import Lane, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import likely_cause
from fullbench.workspaces.models import Member, Role
from sandboxes.builds.errors import BuildFailed


def unaudited_tasks(benchmark: Benchmark) -> QuerySet[Task]:
    """Returns the valid tasks that are not excluded and have no evidence."""
    valid = Task.objects.in_window(benchmark).filter(validation__state=JobState.DONE, exclusion="")
    return valid.exclude(validation__blueprint_digest="").filter(validation__evidence__isnull=True)


def audit_jobs(benchmark: Benchmark) -> JobQuerySet[Audit]:
    return JobQuerySet[Audit](Audit).filter(validation__task__benchmark=benchmark)


@transaction.atomic
def audit_tasks(member: Member, benchmark: Benchmark, among: Sequence[Task] | None = None) -> JobQuerySet[Audit]:
    """Queues a free audit of each valid task that has no evidence, and returns the jobs to wait for."""
    member.require(Role.OWNER, benchmark.workspace_id)
    benchmark.lock()
    tasks = [task for task in unaudited_tasks(benchmark) if among is None or task in among]
    if tasks:
        recipe_images.require_image(benchmark.source.effective_recipe)
    Audit.objects.bulk_create(
        [Audit(validation=task.validation) for task in tasks if task.validation], ignore_conflicts=True
    )
    jobs = audit_jobs(benchmark).filter(validation__in=[task.validation_id for task in tasks])
    leases.requeue(jobs.filter(state__in=[JobState.FAILED, JobState.CANCELLED]))
    lanes.wake(Lane.SANDBOX)
    return jobs


def run_audit(audit: Audit) -> RecordResult:
    """Gathers a task's evidence under the blueprint that it has, and returns the function that saves it."""
    validation = audit.validation
    task = validation.task
    try:
        with (
            open_preparer(task, validation.blueprint()) as preparer,
            parallel_runs.allowed_while(lambda: lanes.has_spare_slots(Lane.SANDBOX)),
        ):
            runner = TaskRunner(preparer.prepare_default())
            runs = _repeat_first_runs(runner)._replace(seconds=validation.seconds or 0)
            validation.set_evidence(evidence_gathering.gather_evidence(task, runs))
    except BuildFailed as error:
        raise Refusal(Code.BUILD_FAILED, f"{task} no longer builds. {likely_cause(str(error))}") from error

    def record() -> None:
        validation.save(update_fields=["evidence", "strength"])
        finishing.finish_and_grade(task.pk)

    return record


def _repeat_first_runs(runner: TaskRunner) -> ValidRuns:
    """Makes the runs that a validation would have handed on. Refuses if the upstream fix no longer passes."""
    task = runner.task
    blueprint = task.blueprint
    files = task.recipe.tests_for(task.project, task.test_files)
    runner.bench.prepare()
    first = FirstRuns(files, runner.run_before_fix(files), runner.run_after_fix(files))
    if first.after.passed().isdisjoint(blueprint.fail_to_pass):
        # Every mutant would seem to be caught.
        raise Refusal(Code.NOT_VALID, "The upstream fix no longer passes the task's tests on this machine.")
    grading = MutantGrader(runner, blueprint, files, first.after)
    grading.try_mutants(mutants.with_a_part_left_out(task), MAX_PARTS_LEFT_OUT)
    return ValidRuns(task, blueprint, first, grading, runner.run_all, seconds=0)
