"""The action that prepares tasks ahead of validation, and its job. Preparing costs no credits, and runs no test."""

from collections.abc import Sequence

from django.db import transaction

from benchmarks.models import Benchmark
from benchmarks.tasks import recipe_images
from benchmarks.tasks.models import Preparation, Task
from benchmarks.tasks.preparation.task_preparer import open_preparer
from fullbench.host import storage
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import tail
from fullbench.util.values import canonical_json
from fullbench.workspaces.models import Member, Role
from sandboxes.builds.errors import BuildFailed

_MAX_LOG_LENGTH = 16000


def prepare_tasks(
    member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None = None
) -> JobQuerySet[Preparation]:
    """Queues a preparation for each task that is neither prepared nor validated, and returns the jobs to wait for.

    It considers the given `tasks`, or by default all of the benchmark's tasks that are not excluded. An earlier
    preparation that failed is deleted and queued again.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    recipe_images.require_image(benchmark.source.effective_recipe)
    with transaction.atomic():
        benchmark.lock()
        unvalidated = Task.objects.create_missing(benchmark).filter(validation=None)
        if tasks is None:
            chosen = unvalidated.filter(exclusion="")
        else:
            chosen = unvalidated.filter(pk__in=[task.pk for task in tasks])
        # A preparation that ended with no harness is tried again.
        ended = Preparation.objects.filter(task__in=chosen, state__in=[JobState.DONE, JobState.FAILED])
        ended.filter(harness_digest="").delete()
        unprepared_ids = chosen.filter(preparation=None).values_list("pk", flat=True)
        Preparation.objects.bulk_create(Preparation(task_id=task_id) for task_id in unprepared_ids)
        lanes.wake(Lane.SANDBOX)
    return JobQuerySet[Preparation](Preparation).filter(task__in=chosen).unfinished()


def run_preparation(preparation: Preparation) -> RecordResult:
    """Does a preparation job: writes a task's default harness and builds its environment.

    Returns the function that saves the harness's digest on the job, or the build log if the build failed.
    """
    try:
        with open_preparer(preparation.task) as preparer:
            harness = preparer.default_harness()
            preparer.prepare_with(harness).bench.prepare()
        preparation.harness_digest = storage.put(canonical_json(harness))
    except BuildFailed as error:
        preparation.log = tail(str(error), _MAX_LOG_LENGTH)
    return lambda: preparation.save(update_fields=["harness_digest", "log"])
