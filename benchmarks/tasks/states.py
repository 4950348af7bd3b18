"""Where each task stands, worked out in the database, so that thousands can be counted and filtered at once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import Case, Count, Q, QuerySet, Value, When

from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task
from fullbench.jobs.models import JobState

# A task has the first standing that applies. With these, a freeze leaves it out.
LEFT_OUT_STANDINGS = {
    "excluded": "excluded by a person",
    "invalid": "invalid",
    "spec_leaks": "its spec leaks",
    "not_drafted": "no spec could be drafted",
    "not_validated": "validation ended in our error",
}
# With these, it holds a freeze up.
WAITING_STANDINGS = {
    "draft": "awaiting a draft",
    "edit": "its spec says too little",
    "approval": "awaiting approval",
    "validation": "awaiting validation",
}
STANDINGS = LEFT_OUT_STANDINGS | WAITING_STANDINGS | {"ready": "ready"}
SPEC_STATES = {
    "none": "not drafted",
    "clean": "to approve",
    "thin": "too thin",
    "leaks": "leaks",
    "approved": "approved",
}
VALIDITIES = {"pending": "to validate", "valid": "valid", "invalid": "invalid", "error": "in error"}
# Each step counts, filters and acts on the tasks by these groups, which set aside those that it has no use for.
SPEC_GROUPS = SPEC_STATES | {"not_needed": "not needed, since the task is invalid", "excluded": "excluded"}
VALIDATION_GROUPS = VALIDITIES | {"not_needed": "not needed while its spec leaks", "excluded": "excluded"}


@cache
def state_annotations(task: str = "") -> dict[str, Case]:
    """Annotations for tasks, or for rows that reach theirs by the path `task`."""

    def has(**facts: Any) -> Q:
        return Q(**{f"{task}{name}": value for name, value in facts.items()})

    def first(cases: dict[str, Q], otherwise: str) -> Case:
        return Case(*(When(condition, Value(name)) for name, condition in cases.items()), default=Value(otherwise))

    busy, judged = (JobState.QUEUED, JobState.RUNNING), has(validation__state=JobState.DONE)
    undrafted, unapproved = has(spec__isnull=True), has(spec__approved_at__isnull=True)
    spec = {
        "none": undrafted,
        "approved": has(spec__approved_at__isnull=False),
        "leaks": has(spec__leaks__0__isnull=False),
        "thin": has(spec__is_thin=True),
    }
    validity = {
        "invalid": judged & has(validation__blueprint_digest=""),
        "valid": judged,
        "error": has(validation__state=JobState.FAILED),
    }
    standing = {
        "excluded": has(excluded_at__isnull=False),
        "invalid": validity["invalid"],
        "spec_leaks": spec["leaks"],
        "not_drafted": undrafted & has(draft__state=JobState.FAILED),
        "not_validated": validity["error"],
        "draft": undrafted,
        "edit": unapproved & has(spec__is_thin=True),
        "approval": unapproved,
        "ready": judged,
    }
    work = {
        "validating": has(validation__state__in=busy),
        "preparing": has(preparation__state__in=busy),
    }
    excluded, unvalidated = {"excluded": standing["excluded"]}, has(validation__isnull=True)
    return {
        "spec_state": first(spec, "clean"),
        "spec_group": first({**excluded, "not_needed": validity["invalid"] & unapproved, **spec}, "clean"),
        "validation_group": first({**excluded, **validity, "not_needed": spec["leaks"] & unvalidated}, "pending"),
        "verdict": first(validity, "pending"),
        "standing": first(standing, "validation"),
        "drafting": first({"drafting": undrafted & has(draft__state__in=busy)}, ""),
        "checking": first(work, ""),
    }


def eligible_commits(benchmark: Benchmark) -> QuerySet[Any]:
    """With those columns, whether or not each has its task yet."""
    return benchmark.source.window_commits().eligible().annotate(**state_annotations("task__"))


def undrafted_commits(benchmark: Benchmark) -> QuerySet[Any]:
    return eligible_commits(benchmark).filter(spec_group="none")


def in_spec_group(tasks: QuerySet[Task], group: str) -> QuerySet[Task]:
    return tasks.alias(spec_group=state_annotations()["spec_group"]).filter(Q(spec_group=group))


@dataclass(frozen=True)
class Group:
    spec_state: str
    spec_group: str
    verdict: str
    validation_group: str
    standing: str
    drafting: str
    checking: str
    size: int


class TaskCounts:
    """A benchmark's eligible commits, counted in one query."""

    def __init__(self, benchmark: Benchmark) -> None:
        rows = eligible_commits(benchmark).order_by().values(*state_annotations("task__")).annotate(size=Count("pk"))
        self._groups = [Group(**row) for row in rows]

    def count_by(self, column: str, counts: Callable[[Group], object] = lambda group: True) -> Counter[str]:
        found: Counter[str] = Counter()
        for group in filter(counts, self._groups):
            found[getattr(group, column)] += group.size
        return found
