"""At a freeze each eligible commit goes in, or is left out with a published reason, or holds the freeze up."""

from dataclasses import dataclass, field

from django.db.models import Min

from benchmarks.models import Benchmark
from benchmarks.runs.models import VersionTask
from benchmarks.tasks.models import Spec, Task
from fullbench.jobs.models import State
from fullbench.values import Value


class Exclusion(Value):
    sha: str
    code: str
    reason: str


@dataclass
class Account:
    ready: list[Task] = field(default_factory=list)
    left_out: list[Exclusion] = field(default_factory=list)
    # By what they wait for.
    waiting: dict[str, list[Task]] = field(default_factory=dict)


def account(benchmark: Benchmark) -> Account:
    found = Account()
    for task in Task.objects.make_missing(benchmark):
        if why := _left_out(task):
            found.left_out.append(Exclusion(sha=task.commit.sha, code=why[0], reason=why[1]))
        elif wait := _waits_for(task):
            found.waiting.setdefault(wait, []).append(task)
        else:
            found.ready.append(task)
    return found


def _left_out(task: Task) -> tuple[str, str] | None:
    if task.exclusion:
        return "excluded", task.exclusion
    if task.validation and (check := task.validation.failed_check):
        return "invalid", f"Failed the check {check['name']}. {check['summary']}"
    if task.spec and task.spec.leaks:
        return "spec_leaks", f"The spec {task.spec.leaks[0]['message']}."
    if not task.spec and task.draft and task.draft.state == State.FAILED:
        return "not_drafted", "No spec could be drafted."
    if task.validity == "error":
        return "not_validated", "Validation could not be finished, through a fault on the operator's side."
    return None


def _waits_for(task: Task) -> str | None:
    if not task.spec:
        return "draft"
    if not task.spec.approved_at:
        return "edit" if task.spec.is_thin else "approval"
    return None if task.validity == "valid" else "validation"


def late_changes(benchmark: Benchmark) -> tuple[int, int]:
    """How many exclusions, and how many spec edits, were made after their task was first run."""
    frozen = VersionTask.objects.filter(version__benchmark=benchmark).order_by()
    first = dict(frozen.values_list("task").annotate(at=Min("version__runs__started_at")).exclude(at=None))
    excluded = benchmark.tasks.exclude(excluded_at=None).values_list("pk", "excluded_at")
    edited = Spec.objects.filter(task__benchmark=benchmark, origin=Spec.Origin.EDITED).values_list("task", "created_at")
    exclusions, edits = (sum(pk in first and at > first[pk] for pk, at in rows) for rows in (excluded, edited))
    return exclusions, edits
