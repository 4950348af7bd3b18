"""The action that prepares tasks ahead of validation, and its job. It costs no credits, and runs no test."""

from collections.abc import Sequence

from django.db import transaction

from benchmarks.models import Benchmark
from benchmarks.tasks import recipe_images
from benchmarks.tasks.models import Preparation, Task
from benchmarks.tasks.preparation import task_preparer
from fullbench.host import storage
from fullbench.jobs import lanes
from fullbench.jobs.kinds import RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import tail
from fullbench.util.values import canonical_json
from fullbench.workspaces.models import Member, Role
from sandboxes.builds.errors import BuildFailed


def prepare_tasks(
    member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None = None
) -> JobQuerySet[Preparation]:
    """Queues those that are neither prepared nor validated, and returns the jobs to wait for."""
    member.require(Role.OWNER, benchmark.workspace_id)
    recipe_images.require_image(benchmark.source.effective_recipe)
    with transaction.atomic():
        benchmark.lock()
        ours = Task.objects.create_missing(benchmark).filter(validation=None)
        ours = ours.filter(exclusion="") if tasks is None else ours.filter(pk__in=[task.pk for task in tasks])
        Preparation.objects.filter(
            task__in=ours, state__in=[JobState.DONE, JobState.FAILED], harness_digest=""
        ).delete()
        Preparation.objects.bulk_create(
            Preparation(task_id=pk) for pk in ours.filter(preparation=None).values_list("pk", flat=True)
        )
        lanes.wake("sandbox")
    return JobQuerySet[Preparation](Preparation).filter(task__in=ours).unfinished()


def run_preparation(preparation: Preparation) -> RecordResult:
    try:
        with task_preparer.preparer(preparation.task) as preparer:
            harness = preparer.usual_harness()
            preparer.prepared_with(harness).bench.prepare()
        preparation.harness_digest = storage.put(canonical_json(harness))
    except BuildFailed as error:
        preparation.log = tail(str(error), 16000)
    return lambda: preparation.save(update_fields=["harness_digest", "log"])
