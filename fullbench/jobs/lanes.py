"""The two functions that django-q2 runs: `take_work` for a wake-up, and `sweep` once a minute.

A wake-up is a message that tells a lane's workers to look for jobs. It names no job, so losing or repeating a wake-up
does no harm. Databases hold both functions' dotted paths, so neither may be moved or renamed.
"""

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
from fullbench.jobs.cluster_state import ClusterState
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobState
from fullbench.util import interrupts

logger = logging.getLogger(__name__)

# After this long, a wake-up hands over to a new one, so that none comes near django-q2's own timeout.
_MAX_WAKE_UP_SECONDS = 600


def slots(lane: Lane) -> int:
    """Returns how many of a lane's jobs this machine runs at once."""
    return int(settings.SLOTS) if lane == Lane.SANDBOX else 2


def has_spare_slots(lane: Lane) -> bool:
    """Returns whether this machine has two slots for each of the lane's jobs that is running or due."""
    jobs = [kind.jobs() for kind in kinds.in_lane(lane)]
    return 2 * sum((each.due() | each.filter(state=JobState.RUNNING)).count() for each in jobs) <= slots(lane)


def has_work(lane: Lane) -> bool:
    """Returns whether the lane has a due job that a worker on this machine can run."""
    return any(kind.for_workers().due().filter(kind.able()).exists() for kind in kinds.in_lane(lane))


def wake(lane: Lane) -> None:
    """Asks a lane's workers to look for jobs. Inside a transaction, the request commits or rolls back with it."""
    # The queue pickles its messages, so they hold a plain string and not the enum.
    name = str(lane)
    already_waiting = OrmQ.objects.filter(key=name, lock__lte=Now()).count()
    for _ in range(slots(lane) - already_waiting):
        async_task(f"{__name__}.take_work", name, broker=get_broker(name), cluster=name)


def take_work(lane_name: str) -> None:
    """Runs a lane's due jobs. django-q2 calls this for each wake-up, a message that tells workers to look for jobs.

    It returns when no job is due. If it reaches its time limit first, it sends a new wake-up and returns.
    """
    lane = Lane(lane_name)
    deadline = time.monotonic() + _MAX_WAKE_UP_SECONDS
    cluster = ClusterState.of_this_process()
    with interrupts.when(cluster.is_stopping):
        while _run_one_job_of_each_kind(lane, cluster):
            if time.monotonic() > deadline:
                wake(lane)
                return


def sweep() -> None:
    """Requeues jobs whose leases have expired, runs the `on_sweep` hooks, and wakes every lane that has work."""
    leases.reclaim_expired()
    for hook in hooks.on_sweep:
        try:
            hook()
        except Exception as error:
            if outages.is_outage(error):
                raise
            # One hook that keeps failing must not keep the others from ever running.
            logger.exception("The sweep's step %s failed", hook.__qualname__)
    for lane in Lane:
        if any(kind.jobs().due().exists() for kind in kinds.in_lane(lane)):
            wake(lane)


def schedule_sweep() -> None:
    """Adds `sweep` to django-q2's schedule, unless it is there."""
    if not Schedule.objects.filter(name="sweep").exists():
        Schedule.objects.create(name="sweep", func=f"{__name__}.sweep", schedule_type=Schedule.MINUTES, minutes=1)


def _run_one_job_of_each_kind(lane: Lane, cluster: ClusterState) -> bool:
    """Runs at most one due job of each kind in the lane, and returns whether any job was run."""
    has_run_a_job = False
    for kind in kinds.in_lane(lane):
        cluster.record_activity()
        close_old_connections()
        with cluster.busy():
            if cluster.is_draining() or not kind.jobs().due().exists():
                continue
            if job := leases.claim(kind, kind.for_workers()):
                cluster.set_job_name(f"{job._meta.verbose_name} {job.pk}")
                leases.run_job(kind, job, on_heartbeat=cluster.record_activity)
                has_run_a_job = True
    return has_run_a_job
