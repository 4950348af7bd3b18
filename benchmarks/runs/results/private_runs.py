"""Counting a workspace's private runs on a public benchmark's tasks. Its page discloses their number."""

from benchmarks.kinds import PRIVATE_KINDS
from benchmarks.models import Benchmark
from benchmarks.runs.models import DeletedRun, Run, VersionTask


def count_private_runs(benchmark: Benchmark) -> int:
    """Returns the number of private runs, deleted ones too, that had one of this benchmark's commits or tasks."""
    commits = benchmark.source.commits.values_list("sha", flat=True)
    # An export that is imported again has commits of its own, and keeps its tasks' definitions.
    definitions = benchmark.revisions.values_list("digest", flat=True)
    private_tasks = VersionTask.objects.filter(
        version__benchmark__workspace=benchmark.workspace_id, version__benchmark__kind__in=PRIVATE_KINDS
    )
    alike = private_tasks.filter(task__commit__sha__in=commits) | private_tasks.filter(revision__digest__in=definitions)
    existing = Run.objects.filter(version__in=alike.values("version")).count()
    deleted = list(DeletedRun.objects.filter(workspace=benchmark.workspace_id).values_list("task_ids", flat=True))
    ours = {*commits, *definitions} if deleted else set()
    return existing + sum(not ours.isdisjoint(task_ids) for task_ids in deleted)


def record_deleted_runs(benchmark: Benchmark) -> None:
    """Keeps what `count_for` needs of a private benchmark's runs. Call it in the transaction that deletes them."""
    for run in Run.objects.filter(version__benchmark=benchmark):
        rows = run.version.tasks.values_list("task__commit__sha", "revision__digest")
        task_ids = sorted({each for row in rows for each in row if each})
        DeletedRun.objects.create(workspace=benchmark.workspace, task_ids=task_ids)
