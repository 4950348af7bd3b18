"""What django-q2 runs: wake-ups with no payload, and the scheduled sweep."""

import os
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import close_old_connections
from django.db.models.functions import Now
from django_q.brokers import get_broker
from django_q.models import OrmQ, Schedule
from django_q.tasks import async_task

from fullbench import caches, interrupts, registry
from fullbench.jobs import kinds, leases
from fullbench.jobs.kinds import LANES, Lane

# The supervisor names a file that this cluster touches whenever it shows a sign of life.
PULSE_VARIABLE = "FULLBENCH_PULSE_FILE"
_SHIFT_SECONDS = 600


def slots(lane: Lane) -> int:
    return int(settings.SLOTS) if lane == "sandbox" else 2


def has_work(lane: Lane) -> bool:
    return any(kind.jobs().due().filter(kind.able()).exists() for kind in kinds.in_lane(lane))


def wake(lane: Lane) -> None:
    """Asks the lane's workers to look for work. In a transaction, it follows the commit or the rollback."""
    waiting = OrmQ.objects.filter(key=lane, lock__lte=Now()).count()
    for _ in range(slots(lane) - waiting):
        async_task(f"{__name__}.take_work", lane, broker=get_broker(lane), cluster=lane)


def take_work(lane: Lane) -> None:
    # A shift ends so that no wake-up comes near the queue's own time-out.
    shift_ends = time.monotonic() + _SHIFT_SECONDS
    with interrupts.on(_is_dismissed):
        while _take_one_of_each(lane):
            if time.monotonic() > shift_ends:
                wake(lane)
                return


def sweep() -> None:
    leases.reclaim_expired()
    caches.clear_abandoned()
    for chore in registry.chores:
        chore()
    for lane in LANES:
        if any(kind.jobs().due().exists() for kind in kinds.in_lane(lane)):
            wake(lane)


def schedule_sweep() -> None:
    if not Schedule.objects.filter(name="sweep").exists():
        Schedule.objects.create(name="sweep", func=f"{__name__}.sweep", schedule_type=Schedule.MINUTES, minutes=1)


def _take_one_of_each(lane: Lane) -> bool:
    worked = False
    for kind in kinds.in_lane(lane):
        _pulse()
        close_old_connections()
        if not _is_dismissed() and (job := leases.claim(kind)):
            leases.perform(kind, job, alive=_pulse)
            worked = True
    return worked


def _pulse() -> None:
    if path := os.environ.get(PULSE_VARIABLE):
        with suppress(FileNotFoundError):
            os.utime(path)


def _is_dismissed() -> bool:
    """The supervisor takes the pulse file away to ask for the jobs to be handed back."""
    path = os.environ.get(PULSE_VARIABLE)
    return path is not None and not Path(path).exists()
