"""A run's budget. Each attempt holds a share of what is left, and the gateway stops it there."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from django.db import transaction
from django.db.models import Max, Sum

from benchmarks.runs.costs import caps
from benchmarks.runs.models import Attempt, Entrant, Probe, Run, Try
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Paused
from fullbench.jobs.models import JobState
from fullbench.util import interrupts
from fullbench.util.text import format_dollars

BUDGET_SPENT = "The next attempt might pass the run's budget."
TOKENS_SPENT = (
    f"Models with no prices have used {caps.BUDGET_TOKENS:,} tokens. Start the run again to allow as many more."
)


class ShareSpent(Paused):
    """An attempt has spent its share of the budget, which has room for a larger one."""


def minimum_budget(run: Run) -> int:
    """The budget that leaves room for one more paid attempt; 0 if none is waiting."""
    waiting = run.entrants.exclude(key_variable="").filter(attempts__in=run.ungraded_attempts()).distinct()
    needed = min((_needed(entrant) for entrant in waiting), default=0)
    return needed and run.spent() + needed


def require_room(budget: int | None, needed: int) -> None:
    if budget is not None and budget < needed:
        step = f"Give a budget of over {format_dollars(needed)}, or a lower limit."
        raise Refusal(Code.BUDGET_TOO_SMALL, "The budget has no room for one more attempt.", step)


@contextmanager
def hold_share(attempt: Attempt) -> Iterator[int | None]:
    """The most that this attempt may spend, in microdollars. Raises Paused if the budget has no room for it."""
    entrant = attempt.entrant
    limit = entrant.setup.facts.limit_microdollars
    if not entrant.key_variable or entrant.run.budget_microdollars is None:
        yield limit
        return
    if not entrant.is_priced:
        _require_tokens_left(entrant.run)
        yield None
        return
    while (held := _reserve(attempt)) is None:
        time.sleep(0.5)
        interrupts.check()
    try:
        yield held or pause(entrant.run)
    finally:
        Attempt.objects.filter(pk=attempt.pk, epoch=attempt.epoch).update(reserved_microdollars=0)


def probe_allowance(probe: Probe) -> int:
    """No attempt of its run is under way, so the probes may share all that is left."""
    assert probe.entrant
    if (run := probe.entrant.run).budget_microdollars is None:
        return probe.cap_microdollars
    left = (run.budget_microdollars - run.spent()) // max(1, run.probes().unfinished().count())
    return min(probe.cap_microdollars, left) if left > 0 else pause(run)


def pilot_allowance(probe: Probe) -> int:
    """Its cap is for all of its tries together."""
    left: int = probe.cap_microdollars - (probe.tries.aggregate(total=Sum("microdollars"))["total"] or 0)
    if left <= 0:
        raise Refusal(Code.PILOT_SPENT, f"Its earlier tries spent all that it may. {probe.error}")
    return left


def require_not_cut_off(entrant: Entrant, go: Try, allowance: int | None) -> None:
    """Raises Paused if the try was stopped by its share of the budget, which is no measure of the agent."""
    spent = go.microdollars or 0
    if go.stopped != "spending" or allowance in (None, entrant.setup.facts.limit_microdollars) or spent < allowance:
        return
    run = Run.objects.get(pk=entrant.run_id)
    if (run.budget_microdollars or 0) - run.spent() >= 2 * spent:
        raise ShareSpent("It needed more than its share of the budget, and starts again with a larger one.")
    pause(run)


def pause(run: Run, why: str = BUDGET_SPENT) -> NoReturn:
    run.attempts().filter(state=JobState.QUEUED).update(state=JobState.PAUSED, error=why)
    raise Paused(why)


def _require_tokens_left(run: Run) -> None:
    """Pauses the run once its models with no prices have used their tokens, or have reported a cost past its budget."""
    if run.spent() >= (run.budget_microdollars or 0):
        pause(run)
    unpriced = [entrant for entrant in run.entrants.all() if not entrant.is_priced]
    tries = Try.objects.filter(attempt__entrant__in=unpriced, started_at__gte=run.resumed_at or run.started_at)
    usages = tries.exclude(traffic=None).values_list("traffic__usage", flat=True)
    if sum(sum(usage.values()) for usage in usages) >= caps.BUDGET_TOKENS:
        pause(run, TOKENS_SPENT)


@transaction.atomic
def _reserve(attempt: Attempt) -> int | None:
    """The share; 0 if there is no room; None if there may be when the running attempts have ended."""
    run = Run.objects.select_for_update(no_key=True).get(pk=attempt.entrant.run_id)
    running = run.attempts().filter(state=JobState.RUNNING).exclude(pk=attempt.pk)
    held = running.aggregate(total=Sum("reserved_microdollars"))["total"] or 0
    left = (run.budget_microdollars or 0) - run.spent()
    needed = _needed(attempt.entrant)
    if left < needed:
        return 0
    wanted = _wanted(attempt.entrant, left)
    if wanted > left - held:
        return None
    Attempt.objects.filter(pk=attempt.pk).update(reserved_microdollars=wanted)
    return wanted


def _needed(entrant: Entrant) -> int:
    """Returns what its next attempt might cost: the limit that was chosen, or else as much as its dearest so far."""
    facts = entrant.setup.facts
    dearest = Try.objects.filter(attempt__entrant=entrant).aggregate(most=Max("microdollars"))["most"] or 1
    return facts.chosen_limit or min(dearest, facts.limit_microdollars or dearest)


def _wanted(entrant: Entrant, left: int) -> int:
    """Returns the share to hold. Holding the whole default limit for each attempt would let few run at once."""
    facts = entrant.setup.facts
    if facts.chosen_limit:
        return facts.chosen_limit
    most = min(left, facts.limit_microdollars or left)
    if not entrant.attempts.exclude(graded=None).exists():
        return most
    return min(most, max(left // lanes.slots("sandbox"), 3 * _needed(entrant)))
