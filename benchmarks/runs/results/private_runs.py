"""Counts a workspace's private runs on a public benchmark's tasks, which the benchmark's page discloses."""

from benchmarks.kinds import PRIVATE_KINDS
from benchmarks.models import Benchmark
from benchmarks.runs.models import DeletedRun, Run, VersionTask


def count_private_runs(benchmark: Benchmark) -> int:
    """Returns how many runs of the workspace's private benchmarks included a commit or a task of this benchmark.

    Runs of deleted benchmarks are counted too.
    """
    shas = benchmark.source.commits.values_list("sha", flat=True)
    # An export that is imported again has commits of its own, and keeps its tasks' definitions.
    digests = benchmark.revisions.values_list("digest", flat=True)
    private_tasks = VersionTask.objects.filter(
        version__benchmark__workspace=benchmark.workspace_id, version__benchmark__kind__in=PRIVATE_KINDS
    )
    shared_tasks = private_tasks.filter(task__commit__sha__in=shas) | private_tasks.filter(revision__digest__in=digests)
    count = Run.objects.filter(version__in=shared_tasks.values("version")).count()

    deleted_runs = list(DeletedRun.objects.filter(workspace=benchmark.workspace_id))
    if deleted_runs:
        task_ids = {*shas, *digests}
        count += sum(not task_ids.isdisjoint(run.task_ids) for run in deleted_runs)
    return count


def record_deleted_runs(benchmark: Benchmark) -> None:
    """Saves a DeletedRun for each run of a private benchmark, so that `count_private_runs` still counts those runs.

    Call this in the transaction that deletes the benchmark.
    """
    for run in Run.objects.filter(version__benchmark=benchmark):
        rows = run.version.tasks.values_list("task__commit__sha", "revision__digest")
        task_ids = sorted({task_id for row in rows for task_id in row if task_id})
        DeletedRun.objects.create(workspace=benchmark.workspace, task_ids=task_ids)
