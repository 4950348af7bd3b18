"""Says which specs a request to draft covers, so that its estimate and its jobs agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from benchmarks.models import Benchmark
from benchmarks.tasks import states
from benchmarks.tasks.models import Spec, SpecState, Task
from benchmarks.tasks.specs import drafters
from benchmarks.tasks.specs.drafters import Drafter, ModelChoice
from benchmarks.tasks.states import Skipped

_DRAFTED = (Spec.Origin.COMMIT_MESSAGE, Spec.Origin.ISSUE, Spec.Origin.MODEL)


@dataclass(frozen=True)
class DraftRequest:
    """What a person asks to have drafted. By default it is every missing spec."""

    # Only these tasks.
    among: Sequence[Task] | None = None
    # Specs that were drafted, and that no person has edited, are drafted again.
    again: bool = False
    # This model drafts the missing specs, and those that were drafted in any other way.
    model: ModelChoice | None = None

    def drafter(self, benchmark: Benchmark) -> Drafter | None:
        return drafters.drafter_for(benchmark.source, self.model) if benchmark.can.draft_specs else None

    def commits(self, benchmark: Benchmark) -> QuerySet[Any]:
        """Returns the eligible commits whose specs are to be drafted, or whose drafts still await their trace."""
        commits = states.eligible_commits(benchmark).exclude(spec_group=Skipped.EXCLUDED)
        if self.among is None:
            commits = commits.exclude(spec_group=Skipped.NOT_NEEDED)
        else:
            commits = commits.filter(task__in=[task.pk for task in self.among])
        wanted = Q(spec_state=SpecState.NONE)
        is_drafted = Q(task__spec__origin__in=_DRAFTED)
        drafter = self.drafter(benchmark)
        if self.again:
            wanted |= is_drafted
        elif drafter and self.model:
            wanted |= is_drafted & ~Q(task__spec__drafted_by=drafter.label)
        if drafter:
            is_untraced = Q(task__spec__is_provisional=True, task__spec__drafted_by=drafter.label)
            wanted |= is_untraced & Q(task__validation__evidence__isnull=False)
        return commits.filter(wanted)


MISSING_SPECS = DraftRequest()
