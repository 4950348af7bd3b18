"""What django-q2 runs: wake-ups with no payload, and the scheduled sweep."""

import logging
import time

from django.conf import settings
from django.db import close_old_connections
from django.db.models.functions import Now
from django_q.brokers import get_broker
from django_q.models import OrmQ, Schedule
from django_q.tasks import async_task

from fullbench import hooks
from fullbench.host import outages
from fullbench.jobs import kinds, leases
from fullbench.jobs.cluster_state import Post
from fullbench.jobs.kinds import LANES, Lane
from fullbench.util import interrupts

logger = logging.getLogger(__name__)

_SHIFT_SECONDS = 600


def slots(lane: Lane) -> int:
    return int(settings.SLOTS) if lane == "sandbox" else 2


def has_work(lane: Lane) -> bool:
    return any(kind.for_workers().due().filter(kind.able()).exists() for kind in kinds.in_lane(lane))


def wake(lane: Lane) -> None:
    """Asks the lane's workers to look for work. In a transaction, it follows the commit or the rollback."""
    waiting = OrmQ.objects.filter(key=lane, lock__lte=Now()).count()
    for _ in range(slots(lane) - waiting):
        async_task(f"{__name__}.take_work", lane, broker=get_broker(lane), cluster=lane)


def take_work(lane: Lane) -> None:
    # A shift ends so that no wake-up comes near the queue's own time-out.
    shift_ends, post = time.monotonic() + _SHIFT_SECONDS, Post.of_this_process()
    with interrupts.when(post.is_dismissed):
        while _take_one_of_each(lane, post):
            if time.monotonic() > shift_ends:
                wake(lane)
                return


def sweep() -> None:
    leases.reclaim_expired()
    for chore in hooks.on_sweep:
        try:
            chore()
        except Exception as error:
            if outages.is_outage(error):
                raise
            # One chore that keeps failing must not keep the others from ever running.
            logger.exception("The chore %s failed", chore.__qualname__)
    for lane in LANES:
        if any(kind.jobs().due().exists() for kind in kinds.in_lane(lane)):
            wake(lane)


def schedule_sweep() -> None:
    if not Schedule.objects.filter(name="sweep").exists():
        Schedule.objects.create(name="sweep", func=f"{__name__}.sweep", schedule_type=Schedule.MINUTES, minutes=1)


def _take_one_of_each(lane: Lane, post: Post) -> bool:
    worked = False
    for kind in kinds.in_lane(lane):
        post.pulse()
        close_old_connections()
        with post.busy():
            if (
                not post.is_draining()
                and kind.jobs().due().exists()
                and (job := leases.claim(kind, kind.for_workers()))
            ):
                post.name_job(f"{job._meta.verbose_name} {job.pk}")
                leases.run_job(kind, job, alive=post.pulse)
                worked = True
    return worked
