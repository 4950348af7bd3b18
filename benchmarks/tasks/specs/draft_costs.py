"""Estimates what drafting with a model costs, and keeps it within the workspace's or the operator's budget."""

from collections.abc import Callable

from django.conf import settings
from django.db.models import F, Sum
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks.models import DeletedDraft, Draft
from benchmarks.tasks.specs.draft_requests import MISSING_SPECS, DraftRequest
from benchmarks.tasks.specs.drafters import Drafter
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.kinds import Paused
from fullbench.jobs.models import JobState
from fullbench.util.text import format_count, format_dollars
from fullbench.util.values import Value
from sandboxes.providers.table import base_url

DEFAULT_BUDGET_MICRODOLLARS = 100 * 10**6
# A draft that does not ask for every fail-to-pass test is written again at most this often.
MAX_REDRAFTS = 2

# Each draft is traced once.
_MAX_REQUESTS_PER_SPEC = 2 * (1 + MAX_REDRAFTS)
_BUDGET_REACHED = "The next draft might pass the budget for drafting."


class OperatorBudgetSpent(Exception):
    """This month's budget for the operator's drafting key has no room for another draft."""


class DraftingEstimate(Value):
    """The most that drafting some specs can cost a workspace, as figures and as sentences for a person to confirm."""

    specs: int
    budget_microdollars: int
    most_microdollars: int
    in_words: str


def estimate_drafting(
    benchmark: Benchmark, request: DraftRequest = MISSING_SPECS, budget: int | None = None
) -> DraftingEstimate | None:
    """Returns the most that drafting specs with a model would cost the workspace, or None if it would pay nothing.

    `budget` is in microdollars. Refuses a budget that is below the highest possible cost of one request.
    """
    drafter = request.drafter(benchmark)
    if not (drafter and drafter.uses_workspace_key and (specs := request.commits(benchmark).count())):
        return None
    default_note = "" if budget else " (the default)"
    budget = budget or DEFAULT_BUDGET_MICRODOLLARS
    per_request = drafter.max_request_microdollars()
    if budget < per_request:
        step = f"Give over {format_dollars(per_request)}."
        raise Refusal(Code.BUDGET_TOO_SMALL, "The budget has no room for one draft.", step)
    max_cost = min(per_request * _MAX_REQUESTS_PER_SPEC * specs, budget)
    sentences = [
        f"{drafter.model} will draft {format_count(specs, 'spec')} on the workspace's key, "
        f"up to about {format_dollars(max_cost)}.",
        f"That covers tracing the tests after validation, and up to {MAX_REDRAFTS} more drafts of each.",
        f"Budget: drafting pauses at {format_dollars(budget)}{default_note}, with its retries counted.",
    ]
    if request.model:
        sentences.append(f"Each commit's message and diff will be sent to {base_url(drafter.provider)}.")
    if request.model and not drafter.is_priced:
        sentences.append("The model's price is not known, so it is counted as that of the dearest models.")
    summary = " ".join(sentences)
    return DraftingEstimate(specs=specs, budget_microdollars=budget, most_microdollars=max_cost, in_words=summary)


def spent_microdollars(benchmark: Benchmark) -> int:
    """Returns the microdollars that drafting a benchmark's specs has cost so far on the workspace's provider keys."""
    return Draft.objects.filter(task__benchmark=benchmark).aggregate(total=Sum("microdollars"))["total"] or 0


def reserve(draft: Draft, drafter: Drafter) -> Callable[[int], None]:
    """Charges the highest possible cost of one model request to a draft, before the request is made.

    Returns a function that takes the request's real cost in microdollars, and corrects the charge. If the workspace's
    drafting budget has no room for the request, it pauses the benchmark's queued paid drafts and raises Paused. If the
    operator's monthly budget has no room, it raises OperatorBudgetSpent. Nothing is charged in either case.
    """
    column = "microdollars" if drafter.uses_workspace_key else "operator_microdollars"
    reserved = drafter.max_request_microdollars()

    def add(amount: int) -> None:
        Draft.objects.filter(pk=draft.pk).update(**{column: F(column) + amount})

    # Counting before checking means that drafts which start together cannot pass the budget together.
    add(reserved)
    if drafter.uses_workspace_key:
        benchmark = draft.task.benchmark
        if spent_microdollars(benchmark) > (draft.cap_microdollars or DEFAULT_BUDGET_MICRODOLLARS):
            add(-reserved)
            queued = Draft.objects.filter(task__benchmark=benchmark, state=JobState.QUEUED, may_spend=True)
            queued.update(state=JobState.PAUSED, error=_BUDGET_REACHED)
            raise Paused(_BUDGET_REACHED)
    elif _operator_spending() > settings.DRAFT_BUDGET * 10**6:
        add(-reserved)
        raise OperatorBudgetSpent
    return lambda cost: add(cost - reserved)


def archive_operator_costs(benchmark: Benchmark) -> None:
    """Keeps a record of what a benchmark's drafts cost the operator. Call it in the transaction that deletes them."""
    paid = Draft.objects.filter(task__benchmark=benchmark, operator_microdollars__gt=0)
    DeletedDraft.objects.bulk_create(DeletedDraft(**row) for row in paid.values("created_at", "operator_microdollars"))


def _operator_spending() -> int:
    """Returns what this month's drafts have cost the operator, in microdollars, deleted ones included."""
    month_start = timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    total = Sum("operator_microdollars", default=0)
    existing = Draft.objects.filter(created_at__gte=month_start).aggregate(total=total)
    deleted = DeletedDraft.objects.filter(created_at__gte=month_start).aggregate(total=total)
    return int(existing["total"] + deleted["total"])
