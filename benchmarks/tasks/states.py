"""Computes each task's states in the database, so that thousands of tasks can be counted and filtered at once."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

from django.db.models import Case, Count, F, Q, QuerySet, Value, When

from benchmarks.kinds import Kind
from benchmarks.models import Benchmark
from benchmarks.tasks.grades import Grade
from benchmarks.tasks.models import SpecState, Task, Validity
from fullbench.jobs.models import JobState


class Standing(StrEnum):
    """A task's overall state, which decides whether a freeze takes the task, leaves it out or waits for it.

    If several of these values apply to a task, it has the one that is listed first.
    """

    EXCLUDED = "excluded"
    INVALID = "invalid"
    SPEC_LEAKS = "spec_leaks"
    UNFAIR = "unfair"
    DRAFT_FAILED = "not_drafted"
    VALIDATION_FAILED = "not_validated"
    NEEDS_DRAFT = "draft"
    NEEDS_EDIT = "edit"
    NEEDS_APPROVAL = "approval"
    NEEDS_VALIDATION = "validation"
    READY = "ready"


class Skipped(StrEnum):
    """The reason why a task is skipped when a benchmark's specs are drafted or its tasks are validated."""

    # The other step has already ruled the task out.
    NOT_NEEDED = "not_needed"
    EXCLUDED = "excluded"


class Activity(StrEnum):
    """A job that is queued or running for a task."""

    DRAFTING = "drafting"
    PREPARING = "preparing"
    VALIDATING = "validating"


# Each table below has the label that people see for each state.

# A freeze leaves out the tasks with these standings.
LEFT_OUT_STANDINGS: dict[str, str] = {
    Standing.EXCLUDED: "excluded by a person",
    Standing.INVALID: "invalid",
    Standing.SPEC_LEAKS: "its spec leaks",
    Standing.UNFAIR: "unfair",
    Standing.DRAFT_FAILED: "no spec could be drafted",
    Standing.VALIDATION_FAILED: "validation ended in our error",
}
# A freeze waits for the tasks with these.
WAITING_STANDINGS: dict[str, str] = {
    Standing.NEEDS_DRAFT: "awaiting a draft",
    Standing.NEEDS_EDIT: "its spec says too little",
    Standing.NEEDS_APPROVAL: "awaiting approval",
    Standing.NEEDS_VALIDATION: "awaiting validation",
}
STANDINGS: dict[str, str] = {**LEFT_OUT_STANDINGS, **WAITING_STANDINGS, Standing.READY: "ready"}
SPEC_STATES: dict[str, str] = {
    SpecState.NONE: "not drafted",
    SpecState.CLEAN: "to approve",
    SpecState.THIN: "too thin",
    SpecState.LEAKS: "leaks",
    SpecState.APPROVED: "approved",
}
VALIDITIES: dict[str, str] = {
    Validity.PENDING: "to validate",
    Validity.VALID: "valid",
    Validity.INVALID: "invalid",
    Validity.ERROR: "in error",
}
# Each step counts, filters and acts on tasks by its groups: its own states, plus the tasks that it passes over.
SPEC_GROUPS: dict[str, str] = {
    **SPEC_STATES,
    Skipped.NOT_NEEDED: "not needed, since the task is invalid",
    Skipped.EXCLUDED: "excluded",
}
VALIDATION_GROUPS: dict[str, str] = {
    **VALIDITIES,
    Skipped.NOT_NEEDED: "not needed while its spec leaks",
    Skipped.EXCLUDED: "excluded",
}


@dataclass(frozen=True)
class StateCount:
    """A combination of the states that `state_annotations` computes, and how many tasks have it."""

    spec_state: str
    spec_group: str
    verdict: str
    validation_group: str
    standing: str
    # Each of these two is an Activity, or is empty.
    drafting: str
    checking: str
    size: int


class TaskCounts:
    """The states of a benchmark's eligible commits, counted in one query."""

    def __init__(self, benchmark: Benchmark) -> None:
        rows = eligible_commits(benchmark).order_by().values(*state_annotations("task__")).annotate(size=Count("pk"))
        self._counts = [StateCount(**row) for row in rows]

    def count_by(self, column: str, where: Callable[[StateCount], object] = lambda states: True) -> Counter[str]:
        """Returns how many tasks have each value of a StateCount field, among those that `where` accepts."""
        totals: Counter[str] = Counter()
        for count in filter(where, self._counts):
            totals[getattr(count, column)] += count.size
        return totals


@cache
def state_annotations(prefix: str = "") -> dict[str, Case]:
    """Returns the annotations that compute a task's states. For rows related to a task, give a prefix like "task__"."""

    def where(**lookups: Any) -> Q:
        return Q(**{f"{prefix}{lookup}": value for lookup, value in lookups.items()})

    unfinished = (JobState.QUEUED, JobState.RUNNING)
    is_excluded = where(excluded_at__isnull=False)
    has_no_spec = where(spec__isnull=True)
    is_unapproved = where(spec__approved_at__isnull=True)
    is_thin = where(spec__is_thin=True)
    has_leaks = where(spec__leaks__0__isnull=False)
    is_validated = where(validation__state=JobState.DONE)
    is_invalid = is_validated & where(validation__blueprint_digest="")
    has_validation_error = where(validation__state=JobState.FAILED)
    is_being_drafted = where(draft__state__in=unfinished) & (has_no_spec | where(draft__replaces=F(f"{prefix}spec")))
    # A fork runs exactly the tasks of its page.
    is_unfair = where(grade=Grade.UNFAIR, benchmark__kind__in=[kind for kind in Kind if kind != Kind.FORK])

    spec_states: dict[str, Q] = {
        SpecState.NONE: has_no_spec,
        SpecState.APPROVED: where(spec__approved_at__isnull=False),
        SpecState.LEAKS: has_leaks,
        SpecState.THIN: is_thin,
    }
    validities: dict[str, Q] = {
        Validity.INVALID: is_invalid,
        Validity.VALID: is_validated,
        Validity.ERROR: has_validation_error,
    }
    spec_groups = {Skipped.EXCLUDED: is_excluded, Skipped.NOT_NEEDED: is_invalid & is_unapproved, **spec_states}
    validation_groups = {
        Skipped.EXCLUDED: is_excluded,
        **validities,
        Skipped.NOT_NEEDED: has_leaks & where(validation__isnull=True),
    }
    standings: dict[str, Q] = {
        Standing.EXCLUDED: is_excluded,
        Standing.INVALID: is_invalid,
        Standing.SPEC_LEAKS: has_leaks,
        Standing.UNFAIR: is_unfair,
        Standing.DRAFT_FAILED: has_no_spec & where(draft__state=JobState.FAILED),
        Standing.VALIDATION_FAILED: has_validation_error,
        Standing.NEEDS_DRAFT: has_no_spec | is_being_drafted,
        Standing.NEEDS_EDIT: is_unapproved & is_thin,
        Standing.NEEDS_APPROVAL: is_unapproved,
        Standing.READY: is_validated,
    }
    sandbox_activities: dict[str, Q] = {
        Activity.VALIDATING: where(validation__state__in=unfinished),
        Activity.PREPARING: where(preparation__state__in=unfinished),
    }
    return {
        "spec_state": _first_match(spec_states, SpecState.CLEAN),
        "spec_group": _first_match(spec_groups, SpecState.CLEAN),
        "validation_group": _first_match(validation_groups, Validity.PENDING),
        "verdict": _first_match(validities, Validity.PENDING),
        "standing": _first_match(standings, Standing.NEEDS_VALIDATION),
        "drafting": _first_match({Activity.DRAFTING: is_being_drafted}, ""),
        "checking": _first_match(sandbox_activities, ""),
    }


def eligible_commits(benchmark: Benchmark) -> QuerySet[Any]:
    """Returns a benchmark's eligible commits with their tasks' states, whether or not each has its task row yet."""
    return benchmark.source.window_commits().eligible().annotate(**state_annotations("task__"))


def undrafted_commits(benchmark: Benchmark) -> QuerySet[Any]:
    """Returns the eligible commits that need a spec and have none."""
    return eligible_commits(benchmark).filter(spec_group=SpecState.NONE)


def in_spec_group(tasks: QuerySet[Task], group: str) -> QuerySet[Task]:
    """Returns the tasks whose spec is in the given group of spec states. `group` is a value from SPEC_GROUPS."""
    return tasks.alias(spec_group=state_annotations()["spec_group"]).filter(Q(spec_group=group))


def _first_match(conditions: Mapping[str, Q], default: str) -> Case:
    cases = (When(condition, Value(str(state))) for state, condition in conditions.items())
    return Case(*cases, default=Value(str(default)))
