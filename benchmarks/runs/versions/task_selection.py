"""Decides what a freeze does with each eligible commit: takes it, leaves it out with a reason, or waits for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Min, QuerySet

from benchmarks.models import Benchmark
from benchmarks.runs.models import VersionTask
from benchmarks.tasks import states
from benchmarks.tasks.models import Spec, Task
from benchmarks.tasks.states import Standing
from fullbench.util.values import Value


class Exclusion(Value):
    """An eligible commit that a version leaves out, with the reason that its page publishes."""

    sha: str
    code: str
    reason: str


# The codes of exclusions that are not a `Standing`.
NOT_READY = "not_ready"
OVER_THE_LIMIT = "over_the_limit"


@dataclass
class TaskSelection:
    """A benchmark's eligible commits, sorted by what a freeze would do with them."""

    ready: list[Task] = field(default_factory=list)
    left_out: list[Exclusion] = field(default_factory=list)
    # The tasks that hold the freeze up, by what they wait for.
    waiting: dict[str, list[Task]] = field(default_factory=dict)

    def leave_out_waiting(self) -> None:
        """Leaves out the tasks that would hold the freeze up, each with what it waits for."""
        for standing, tasks in self.waiting.items():
            reason = f"It was not ready: {states.WAITING_STANDINGS[standing]}."
            self.left_out += [Exclusion(sha=task.commit.sha, code=NOT_READY, reason=reason) for task in tasks]
        self.waiting = {}

    def keep_newest(self, most: int) -> None:
        """Leaves out all that is older than the newest `most` ready tasks, whether it is ready or waiting."""
        if len(self.ready) < most:
            return
        kept = self.ready[-most:]
        oldest = (kept[0].commit.committed_at, kept[0].commit_id)
        older = self.ready[:-most]
        for tasks in self.waiting.values():
            older += [task for task in tasks if (task.commit.committed_at, task.commit_id) < oldest]
            tasks[:] = [task for task in tasks if (task.commit.committed_at, task.commit_id) > oldest]
        reason = f"Its suite takes only the newest {most:,} of a repository's tasks."
        self.left_out += [Exclusion(sha=task.commit.sha, code=OVER_THE_LIMIT, reason=reason) for task in older]
        self.ready = kept

    def exclusions_as_json(self) -> list[dict[str, Any]]:
        return [exclusion.as_json() for exclusion in self.left_out]


def select_tasks(benchmark: Benchmark) -> TaskSelection:
    """Sorts a benchmark's tasks into those that are ready, those that a freeze leaves out and those it must wait for.

    It first creates a task for each eligible commit that has none.
    """
    selection = TaskSelection()
    tasks: QuerySet[Any] = Task.objects.create_missing(benchmark).annotate(**states.state_annotations())
    for task in tasks:
        if task.standing in states.LEFT_OUT_STANDINGS:
            reason = _exclusion_reason(task, task.standing)
            selection.left_out.append(Exclusion(sha=task.commit.sha, code=task.standing, reason=reason))
        elif task.standing in states.WAITING_STANDINGS:
            selection.waiting.setdefault(task.standing, []).append(task)
        else:
            selection.ready.append(task)
    return selection


def ready_tasks(benchmark: Benchmark) -> list[Task]:
    """Returns a benchmark's tasks that are valid, have an approved spec and are not excluded.

    Unlike `select_tasks`, it writes nothing to the database.
    """
    tasks: QuerySet[Any] = Task.objects.in_window(benchmark).annotate(standing=states.state_annotations()["standing"])
    return list(tasks.filter(standing=Standing.READY))


def count_late_changes(benchmark: Benchmark) -> tuple[int, int]:
    """Returns a benchmark's number of late exclusions and number of late spec edits.

    A change to a task is late if it was made after the first run that included the task had started.
    """
    version_tasks = VersionTask.objects.filter(version__benchmark=benchmark).order_by()
    rows = version_tasks.values_list("task").annotate(first_run=Min("version__runs__started_at"))
    first_runs = dict(rows.exclude(first_run=None))

    def count_late(changes: Iterable[tuple[int, datetime | None]]) -> int:
        return sum(task_id in first_runs and changed_at > first_runs[task_id] for task_id, changed_at in changes)

    exclusions = benchmark.tasks.exclude(excluded_at=None).values_list("pk", "excluded_at")
    edits = Spec.objects.filter(task__benchmark=benchmark, origin=Spec.Origin.EDITED).values_list("task", "created_at")
    return count_late(exclusions), count_late(edits)


def _exclusion_reason(task: Task, standing: str) -> str:
    if standing == Standing.INVALID and task.validation and (check := task.validation.failed_check):
        return f"Failed the check {check['name']}. {check['summary']}"
    if standing == Standing.SPEC_LEAKS and task.spec:
        return f"The spec {task.spec.leaks[0]['message']}."
    if standing == Standing.UNFAIR and (assessment := task.assessment()) and assessment.reasons:
        return f"It is unfair. {assessment.reasons[0].message}"
    reasons: dict[str, str] = {
        Standing.UNFAIR: "It is unfair.",
        Standing.EXCLUDED: task.exclusion,
        Standing.DRAFT_FAILED: "No spec could be drafted.",
        Standing.VALIDATION_FAILED: "Validation could not be finished, through a fault on the operator's side.",
    }
    return reasons[standing]
