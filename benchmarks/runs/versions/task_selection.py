"""At a freeze each eligible commit goes in, or is left out with a published reason, or holds the freeze up."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Min, QuerySet

from benchmarks.models import Benchmark
from benchmarks.runs.models import VersionTask
from benchmarks.tasks import states
from benchmarks.tasks.models import Spec, Task
from fullbench.util.values import Value


class Exclusion(Value):
    sha: str
    code: str
    reason: str


@dataclass
class TaskSelection:
    ready: list[Task] = field(default_factory=list)
    left_out: list[Exclusion] = field(default_factory=list)
    # By what they wait for.
    waiting: dict[str, list[Task]] = field(default_factory=dict)


def select_tasks(benchmark: Benchmark) -> TaskSelection:
    found = TaskSelection()
    tasks: QuerySet[Any] = Task.objects.create_missing(benchmark).annotate(**states.state_annotations())
    for task in tasks:
        if task.standing in states.LEFT_OUT_STANDINGS:
            found.left_out.append(Exclusion(sha=task.commit.sha, code=task.standing, reason=_why(task, task.standing)))
        elif task.standing in states.WAITING_STANDINGS:
            found.waiting.setdefault(task.standing, []).append(task)
        else:
            found.ready.append(task)
    return found


def ready_tasks(benchmark: Benchmark) -> list[Task]:
    """It writes nothing."""
    tasks: QuerySet[Any] = Task.objects.in_window(benchmark).annotate(standing=states.state_annotations()["standing"])
    return list(tasks.filter(standing="ready"))


def _why(task: Task, standing: str) -> str:
    if standing == "invalid" and task.validation and (check := task.validation.failed_check):
        return f"Failed the check {check['name']}. {check['summary']}"
    if standing == "spec_leaks" and task.spec:
        return f"The spec {task.spec.leaks[0]['message']}."
    return {
        "excluded": task.exclusion,
        "not_drafted": "No spec could be drafted.",
        "not_validated": "Validation could not be finished, through a fault on the operator's side.",
    }[standing]


def count_late_changes(benchmark: Benchmark) -> tuple[int, int]:
    """How many exclusions, and how many spec edits, were made after their task was first run."""
    frozen = VersionTask.objects.filter(version__benchmark=benchmark).order_by()
    first = dict(frozen.values_list("task").annotate(at=Min("version__runs__started_at")).exclude(at=None))
    excluded = benchmark.tasks.exclude(excluded_at=None).values_list("pk", "excluded_at")
    edited = Spec.objects.filter(task__benchmark=benchmark, origin=Spec.Origin.EDITED).values_list("task", "created_at")
    exclusions, edits = (sum(pk in first and at > first[pk] for pk, at in rows) for rows in (excluded, edited))
    return exclusions, edits
