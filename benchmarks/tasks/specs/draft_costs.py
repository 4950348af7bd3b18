"""What drafting with a model costs: its estimate, its budget, and the count of what it has spent."""

from collections.abc import Callable

from django.conf import settings
from django.db.models import F, Sum
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks import states
from benchmarks.tasks.models import DeletedDraft, Draft
from benchmarks.tasks.specs import drafters
from benchmarks.tasks.specs.drafters import Drafter
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.kinds import Paused
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.util.values import Value

DEFAULT_BUDGET_MICRODOLLARS = 100 * 10**6
SPENT = "The next draft might pass the budget for drafting."


class OperatorBudgetSpent(Exception):
    """This month's budget for the operator's drafting key has no room for another draft."""


class DraftingEstimate(Value):
    specs: int
    budget_microdollars: int
    most_microdollars: int
    in_words: str


def estimate_drafting(
    benchmark: Benchmark, specs: int | None = None, budget: int | None = None
) -> DraftingEstimate | None:
    """Returns what drafting that many specs, or all that are missing, would cost the workspace. None if it is free."""
    drafter = drafters.drafter_for(benchmark.source)
    specs = states.undrafted_commits(benchmark).count() if specs is None else specs
    if not benchmark.can.draft_specs or not (drafter and drafter.uses_workspace_key and specs):
        return None
    each = drafter.most_microdollars()
    budget_in_words = (
        format_dollars(budget) if budget else f"{format_dollars(DEFAULT_BUDGET_MICRODOLLARS)} (the default)"
    )
    budget = budget or DEFAULT_BUDGET_MICRODOLLARS
    if budget < each:
        raise Refusal(
            Code.BUDGET_TOO_SMALL, "The budget has no room for one draft.", f"Give over {format_dollars(each)}."
        )
    most = min(each * specs, budget)
    in_words = (
        f"{drafter.model} will draft {format_count(specs, 'spec')} on the workspace's key, up to about {format_dollars(most)}. "
        f"Budget: drafting pauses at {budget_in_words}, with its retries counted."
    )
    return DraftingEstimate(specs=specs, budget_microdollars=budget, most_microdollars=most, in_words=in_words)


def spent_microdollars(benchmark: Benchmark) -> int:
    """Returns what all of the benchmark's drafts have cost the workspace, in microdollars."""
    return Draft.objects.filter(task__benchmark=benchmark).aggregate(total=Sum("microdollars"))["total"] or 0


def reserve(draft: Draft, drafter: Drafter) -> Callable[[int], None]:
    """Counts a request at the most that it can cost, and returns the function that puts its real cost in that place.

    Raises Paused or OperatorBudgetSpent if the budget has no room for it.
    """
    column = "microdollars" if drafter.uses_workspace_key else "operator_microdollars"
    most = drafter.most_microdollars()

    def add(amount: int) -> None:
        Draft.objects.filter(pk=draft.pk).update(**{column: F(column) + amount})

    # Counting before checking means that drafts which start together cannot pass the budget together.
    add(most)
    if drafter.uses_workspace_key and spent_microdollars(draft.task.benchmark) > (
        draft.cap_microdollars or DEFAULT_BUDGET_MICRODOLLARS
    ):
        add(-most)
        waiting = Draft.objects.filter(task__benchmark=draft.task.benchmark, state=JobState.QUEUED, may_spend=True)
        waiting.update(state=JobState.PAUSED, error=SPENT)
        raise Paused(SPENT)
    if not drafter.uses_workspace_key and _operator_spending() > settings.DRAFT_BUDGET * 10**6:
        add(-most)
        raise OperatorBudgetSpent
    return lambda cost: add(cost - most)


def archive_operator_costs(benchmark: Benchmark) -> None:
    """Keeps what the benchmark's drafts cost the operator. Call it in the transaction that deletes them."""
    paid = Draft.objects.filter(task__benchmark=benchmark, operator_microdollars__gt=0)
    DeletedDraft.objects.bulk_create(DeletedDraft(**row) for row in paid.values("created_at", "operator_microdollars"))


def _operator_spending() -> int:
    month_start = timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    total = Sum("operator_microdollars", default=0)
    kept = Draft.objects.filter(created_at__gte=month_start).aggregate(total=total)
    deleted = DeletedDraft.objects.filter(created_at__gte=month_start).aggregate(total=total)
    return int(kept["total"] + deleted["total"])
