"""Keeps a run within its budget, which it may share with the other runs of a suite.

Each running attempt holds a share of what is left, and the gateway stops the agent at that share. The run pauses when
the next attempt might pass the budget. All amounts are in microdollars.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from django.db import transaction
from django.db.models import Max, Sum

from benchmarks.runs.costs import caps
from benchmarks.runs.models import STOPPED_BY_SPENDING, Attempt, Entrant, Probe, Run, Try, attempts_of, probes_of
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, Paused
from fullbench.jobs.models import JobState
from fullbench.util import interrupts
from fullbench.util.text import format_dollars

BUDGET_SPENT = "The next attempt might pass the run's budget."
TOKENS_SPENT = (
    f"Models with no prices have used {caps.BUDGET_TOKENS:,} tokens. Start the run again to allow as many more."
)


class ShareSpent(Paused):
    """Raised when an attempt has spent the part of the run's budget reserved for it, and a larger part is available."""


def minimum_budget(run: Run) -> int:
    """Returns the smallest budget, in microdollars, under which one more paid attempt of the run could start.

    That is what the run has spent, plus what the cheapest paid entrant's next attempt might cost. Returns 0 if no paid
    attempt is left to run.
    """
    waiting = run.paid_entrants().filter(attempts__in=run.ungraded_attempts()).distinct()
    cheapest = min((_next_attempt_cost(entrant) for entrant in waiting), default=0)
    return run.budget_spent() + cheapest if cheapest else 0


def require_room(budget: int | None, minimum: int) -> None:
    """Refuses a run's budget if it is below `minimum`, the smallest budget under which one more attempt could start."""
    if budget is not None and budget < minimum:
        advice = f"Give a budget of over {format_dollars(minimum)}, or a lower limit."
        raise Refusal(Code.BUDGET_TOO_SMALL, "The budget has no room for one more attempt.", advice)


@contextmanager
def hold_share(attempt: Attempt) -> Iterator[int | None]:
    """Reserves a share of the run's budget while an attempt runs, and yields the microdollars that it may spend.

    It waits while other attempts hold too much of the budget. If the budget has no room at all, it pauses the run and
    raises Paused. If the entrant is not paid for or the run has no budget, nothing is reserved and it yields the
    setup's cost limit. It yields None if the attempt has no limit in dollars, as when its model has no prices.
    """
    entrant = attempt.entrant
    if not entrant.key_variable or entrant.run.budget_microdollars is None:
        yield entrant.setup.facts.limit_microdollars
        return
    if not entrant.is_priced:
        _require_tokens_left(entrant.run)
        yield None
        return
    while (share := _reserve_share(attempt)) is None:
        time.sleep(0.5)
        interrupts.check()
    try:
        if not share:
            pause(entrant.run)
        yield share
    finally:
        Attempt.objects.filter(pk=attempt.pk, epoch=attempt.epoch).update(reserved_microdollars=0)


def probe_allowance(probe: Probe) -> int:
    """Returns how many microdollars an entrant's probe may spend. If the run's budget is used up, it pauses the run.

    The amount is the probe's cap, or an even share of the remaining budget among the unfinished probes if that is less.
    No attempt runs until the probes have ended, so the probes may share all that is left.
    """
    assert probe.entrant
    run = probe.entrant.run
    if run.budget_microdollars is None:
        return probe.cap_microdollars
    share = (run.budget_microdollars - run.budget_spent()) // max(1, probes_of(run.budget_runs()).unfinished().count())
    if share <= 0:
        pause(run)
    return min(probe.cap_microdollars, share)


def pilot_allowance(probe: Probe) -> int:
    """Returns how many microdollars a pilot attempt may still spend: its cap, less what its earlier tries spent.

    Refuses if nothing is left.
    """
    spent: int = probe.tries.aggregate(total=Sum("microdollars"))["total"] or 0
    if spent >= probe.cap_microdollars:
        raise Refusal(Code.PILOT_SPENT, f"Its earlier tries spent all that it may. {probe.error}")
    return probe.cap_microdollars - spent


def require_not_cut_off(entrant: Entrant, try_: Try, allowance: int | None) -> None:
    """Raises Paused if a try was stopped because the part of the run's budget reserved for it (`allowance`) ran out.

    Such a try is not graded, unlike a try that reached its setup's cost limit. If the budget has room for a larger
    allowance, the exception is ShareSpent. Otherwise the run is paused.
    """
    if try_.stopped != STOPPED_BY_SPENDING or allowance is None or allowance == entrant.setup.facts.limit_microdollars:
        return
    spent = try_.microdollars or 0
    if spent < allowance:
        return
    run = Run.objects.get(pk=entrant.run_id)
    if (run.budget_microdollars or 0) - run.budget_spent() >= 2 * spent:
        raise ShareSpent("It needed more than its share of the budget, and starts again with a larger one.")
    pause(run)


def pause(run: Run, reason: str = BUDGET_SPENT) -> NoReturn:
    """Pauses the queued attempts that the run's budget covers, and raises Paused to pause the job that is calling."""
    attempts_of(run.budget_runs()).filter(state=JobState.QUEUED).update(
        state=JobState.PAUSED, error=reason, next_command=""
    )
    raise Paused(reason)


def _require_tokens_left(run: Run) -> None:
    """Pauses a run that has spent its budget, or whose models with unknown prices have used up the run's token cap.

    Tokens are counted from when the run was started or last resumed.
    """
    if run.budget_spent() >= (run.budget_microdollars or 0):
        pause(run)
    unpriced = [entrant for entrant in Entrant.objects.filter(run__in=run.budget_runs()) if not entrant.is_priced]
    tries = Try.objects.filter(attempt__entrant__in=unpriced, started_at__gte=run.resumed_at or run.started_at)
    usages = tries.exclude(traffic=None).values_list("traffic__usage", flat=True)
    if sum(sum(usage.values()) for usage in usages) >= caps.BUDGET_TOKENS:
        pause(run, TOKENS_SPENT)


@transaction.atomic
def _reserve_share(attempt: Attempt) -> int | None:
    """Reserves the attempt's share of the budget, and returns it.

    Returns 0 if the budget has no room, and None if it may have room once the running attempts have ended.
    """
    # The first run's row is the lock of all the runs that share the budget.
    run = attempt.entrant.run.budget_runs().select_for_update(no_key=True).earliest("pk")
    running = attempts_of(run.budget_runs()).filter(state=JobState.RUNNING).exclude(pk=attempt.pk)
    held_by_others = running.aggregate(total=Sum("reserved_microdollars"))["total"] or 0
    budget_left = (run.budget_microdollars or 0) - run.budget_spent()
    if budget_left < _next_attempt_cost(attempt.entrant):
        return 0
    share = _share_size(attempt.entrant, budget_left)
    if share > budget_left - held_by_others:
        return None
    Attempt.objects.filter(pk=attempt.pk).update(reserved_microdollars=share)
    return share


def _next_attempt_cost(entrant: Entrant) -> int:
    """Returns what an entrant's next attempt might cost, in microdollars.

    That is the cost limit if a person set one. Otherwise it is the cost of the entrant's most expensive try so far, up
    to the default limit.
    """
    facts = entrant.setup.facts
    if facts.chosen_limit:
        return facts.chosen_limit
    highest = Try.objects.filter(attempt__entrant=entrant).aggregate(cost=Max("microdollars"))["cost"] or 1
    return min(highest, facts.limit_microdollars or highest)


def _share_size(entrant: Entrant, budget_left: int) -> int:
    """Returns how many microdollars of the run's budget to reserve for one of an entrant's attempts.

    That is the cost limit if a person chose it. Reserving the whole default limit would let few attempts run at once,
    so less may be reserved once the entrant has a graded attempt to show what its attempts cost.
    """
    facts = entrant.setup.facts
    if facts.chosen_limit:
        return facts.chosen_limit
    largest = min(budget_left, facts.limit_microdollars or budget_left)
    if not entrant.attempts.exclude(graded=None).exists():
        return largest
    # One share is spare. The budget shrinks as attempts end, so otherwise the last slot's share would never fit.
    even_share = budget_left // (lanes.slots(Lane.SANDBOX) + 1)
    return min(largest, max(even_share, 3 * _next_attempt_cost(entrant)))
