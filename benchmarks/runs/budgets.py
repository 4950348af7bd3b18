"""A run's budget. Each attempt holds a share of what is left, and the gateway stops it there."""

import time
from typing import NoReturn

from django.db import transaction
from django.db.models import Max, Sum

from benchmarks.runs.models import Attempt, Run, Try
from fullbench import interrupts
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Paused
from fullbench.jobs.models import State

_SPENT = "The next attempt might pass the run's budget."


def allowance(attempt: Attempt) -> int | None:
    """The most that this attempt may spend, in microdollars. Raises Paused if the budget has no room for it."""
    entrant = attempt.entrant
    limit = entrant.setup.facts.limit_microdollars
    if not entrant.key_variable or entrant.run.budget_microdollars is None:
        return limit
    while (share := _reserve(attempt, limit)) is None:
        time.sleep(0.5)
        interrupts.check()
    return share or pause(entrant.run)


def release(attempt: Attempt) -> None:
    if attempt.entrant.run.budget_microdollars is not None:
        Attempt.objects.filter(pk=attempt.pk, epoch=attempt.epoch).update(reserved_microdollars=0)


def pause(run: Run) -> NoReturn:
    run.attempts().filter(state=State.QUEUED).update(state=State.PAUSED, error=_SPENT)
    raise Paused(_SPENT)


@transaction.atomic
def _reserve(attempt: Attempt, limit: int | None) -> int | None:
    """The share; 0 if there is no room; None if there may be when the running attempts have ended."""
    run = Run.objects.select_for_update(no_key=True).get(pk=attempt.entrant.run_id)
    running = run.attempts().filter(state=State.RUNNING).exclude(pk=attempt.pk)
    held = running.aggregate(total=Sum("reserved_microdollars"))["total"] or 0
    left = (run.budget_microdollars or 0) - run.spent()
    dearest = Try.objects.filter(attempt__entrant=attempt.entrant).aggregate(most=Max("microdollars"))["most"] or 0
    needed = limit or max(1, dearest)
    if left < needed:
        return 0
    share: int = limit or max(left // lanes.slots("sandbox"), min(left, 2 * needed))
    if share > left - held:
        return None
    Attempt.objects.filter(pk=attempt.pk).update(reserved_microdollars=share)
    return share
