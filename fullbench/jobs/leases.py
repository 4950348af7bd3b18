"""Claims, runs and retries jobs, so that each gets exactly one result whichever workers die.

1. `claim` takes a job, raises its epoch and gives it a lease.
2. `run_job` does the work while a heartbeat renews the lease. Losing the lease interrupts the work.
3. The result is written in one transaction, and only if the job's epoch is still the claim's.
4. `reclaim_expired` queues a job again if its worker was lost.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from enum import StrEnum
from functools import partial
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from fullbench.errors import Fault, Refusal
from fullbench.host import caches, outages, sqlite_file
from fullbench.jobs import restore_guard
from fullbench.jobs.kinds import JOB_KINDS, JobKind, Paused, Postponed
from fullbench.jobs.models import J, Job, JobQuerySet, JobState
from fullbench.util import interrupts, logs
from fullbench.util.text import tail

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)
# The wait before the first retry. Each further retry waits four times as long.
BACK_OFF = timedelta(seconds=2)
# A job fails for good after this many errors, or after losing this many workers.
MAX_FAULTS = 3
MAX_LAPSES = 10
# How far down the queue a worker looks for a job that it prefers.
LOOK_AHEAD = 32


class Outcome(StrEnum):
    """The ways in which one execution of a job can end, as the `job` event in the operator's logs reports them."""

    DONE = "done"
    # The claim was lost, so nothing was recorded.
    OVERTAKEN = "overtaken"
    HANDED_BACK = "handed_back"
    OUTAGE = "outage"
    PAUSED = "paused"
    POSTPONED = "postponed"
    # It raised an error, and will be retried.
    FAULT = "fault"
    FAILED = "failed"


def claim(kind: JobKind[J], among: JobQuerySet[J] | None = None) -> J | None:
    """Marks the next due job of this kind as running under a new lease, and returns the job.

    If `among` is given, only those jobs are considered. Returns None if no job that this process can run is due, or if
    another worker took the job first.
    """
    candidates = kind.jobs() if among is None else among
    due = candidates.due().filter(kind.able()).order_by(*kind.order)
    preferred_ids = _preferred_ids(kind, due)
    unlocked = due.select_for_update(skip_locked=True, of=["self"])
    with transaction.atomic():
        preferred = unlocked.filter(pk__in=preferred_ids).first() if preferred_ids else None
        job = preferred or unlocked.first()
        if job is None:
            return None
        unclaimed = kind.jobs().filter(
            restore_guard.is_own_database(), pk=job.pk, epoch=job.epoch, state=JobState.QUEUED
        )
        if not unclaimed.update(state=JobState.RUNNING, epoch=F("epoch") + 1, lease=Now() + LEASE):
            return None
        job.refresh_from_db()
        return job


def run_job(kind: JobKind[J], job: J, on_heartbeat: Callable[[], object] = lambda: None) -> None:
    """Runs a claimed job while renewing its lease, and records its result or its error unless the claim was lost.

    The job's error is not raised: it requeues, pauses or fails the job. `on_heartbeat` is called at each renewal. A
    `job` event with the ending and the duration is written to the operator's logs.
    """
    started = time.monotonic()
    cause = ""
    try:
        outcome = _run_and_record(kind, job, on_heartbeat)
    except (Exception, interrupts.Interrupted) as error:
        is_outage = isinstance(error, Exception) and outages.is_outage(error)
        if is_outage:
            connection.close()
        # This stands if recording the error is itself interrupted.
        outcome = Outcome.OVERTAKEN
        with outages.allow_waiting(), suppress(interrupts.Interrupted):
            cause = _describe(error)
            outcome = outages.retry_during_outage(partial(_record_error, kind, job, error, is_outage))
    seconds = round(time.monotonic() - started, 3)
    logs.event(
        "job",
        kind=job._meta.model_name,
        job=job.pk,
        epoch=job.epoch,
        ending=outcome.value,
        cause=cause,
        seconds=seconds,
    )


def requeue(jobs: JobQuerySet[J]) -> int:
    """Puts all the given jobs back in the queue, resets their errors and retry counts, and returns their number.

    The caller must select only jobs that ended without a result. No worker is woken.
    """
    return jobs.update(
        state=JobState.QUEUED, faults=0, lapses=0, error="", next_command="", not_before=None, finished_at=None
    )


def reclaim_expired() -> None:
    """Requeues each job whose lease has expired, or fails the job if too many of its workers were lost."""
    for kind in JOB_KINDS.values():
        for job in kind.jobs().expired():
            # Expiry is tested again in the update, since a slow worker may have renewed the lease just now.
            row = _row_if_still_claimed(job).expired()
            if job.lapses + 1 >= MAX_LAPSES:
                _fail(kind, job, row, f"Its worker was lost {MAX_LAPSES} times.")
            else:
                row.update(state=JobState.QUEUED, lease=None, lapses=F("lapses") + 1)


def _preferred_ids(kind: JobKind[J], due: JobQuerySet[J]) -> list[int]:
    """Returns the ids of the due jobs that this machine prefers because it has cached what they need.

    Only jobs near the front of the queue count, so that the preference never makes another job wait for long.
    """
    if not kind.prefers:
        return []
    field, is_cached = kind.prefers
    upcoming = list(due.values_list("id", kind.order[0], field)[:LOOK_AHEAD])
    if not upcoming:
        return []
    _, first_turn, _ = upcoming[0]
    cached = set(filter(is_cached, {value for _, _, value in upcoming}))
    return [pk for pk, turn, value in upcoming if turn < first_turn + LOOK_AHEAD and value in cached]


def _run_and_record(kind: JobKind[J], job: J, on_heartbeat: Callable[[], object]) -> Outcome:
    with _heartbeat(job, on_heartbeat), caches.pin_entries(), outages.allow_waiting():
        record_result = kind.work(job)
    with transaction.atomic():
        if not _row_if_still_claimed(job).update(state=JobState.DONE, lease=None, error="", finished_at=Now()):
            return Outcome.OVERTAKEN
        record_result()
    return Outcome.DONE


def _record_error(kind: JobKind[J], job: J, error: BaseException, is_outage: bool) -> Outcome:
    """Records that a job raised an error, requeues, pauses or fails the job, and returns an `Outcome` that says which.

    An interruption or an outage requeues the job without counting against it. `Paused` pauses it, and `Postponed`
    requeues it for the given time. A refusal that is not also a fault fails it. Any other error is retried after a
    growing delay, and fails the job once it has had MAX_FAULTS errors.
    """
    row = _row_if_still_claimed(job)
    cause = _describe(error)
    command = error.first_command if isinstance(error, Refusal | Paused) else ""
    queue_again = partial(row.update, state=JobState.QUEUED, lease=None, next_command=command)
    if isinstance(error, interrupts.Interrupted):
        queue_again()
        return Outcome.HANDED_BACK
    if is_outage:
        queue_again(not_before=Now() + BACK_OFF)
        return Outcome.OUTAGE
    if isinstance(error, Paused):
        row.update(state=JobState.PAUSED, lease=None, error=cause, next_command=command)
        return Outcome.PAUSED
    if isinstance(error, Postponed):
        queue_again(faults=F("faults") + 1, error=cause, not_before=error.until)
        return Outcome.POSTPONED
    if not isinstance(error, Fault | Refusal):
        logger.error("%s %s failed", type(job).__name__, job.pk, exc_info=error)
    is_permanent = isinstance(error, Refusal) and not isinstance(error, Fault)
    if is_permanent or job.faults + 1 >= MAX_FAULTS:
        _fail(kind, job, row, cause, command)
        return Outcome.FAILED
    delay = max(BACK_OFF * 4**job.faults, timedelta(seconds=getattr(error, "retry_after", 0)))
    queue_again(faults=F("faults") + 1, error=cause, not_before=Now() + delay)
    return Outcome.FAULT


def _describe(error: BaseException) -> str:
    if isinstance(error, Refusal | Paused | Postponed | interrupts.Interrupted):
        return str(error)
    if database_problem := sqlite_file.explain(error):
        return str(database_problem)
    return tail(str(error) if isinstance(error, Fault) else f"{type(error).__name__}: {error}", 2000)


def _row_if_still_claimed(job: Job) -> JobQuerySet[Any]:
    """Returns a query that matches the job's row only while the worker that claimed `job` still holds that claim."""
    rows: JobQuerySet[Any] = JobQuerySet(type(job))
    return rows.filter(restore_guard.is_own_database(), pk=job.pk, epoch=job.epoch, state=JobState.RUNNING)


def _fail(kind: JobKind[J], job: J, row: JobQuerySet[J], cause: str, command: str = "") -> None:
    with transaction.atomic():
        if row.update(state=JobState.FAILED, lease=None, error=cause, next_command=command, finished_at=Now()):
            job.refresh_from_db()
            kind.give_up(job)


@contextmanager
def _heartbeat(job: Job, on_heartbeat: Callable[[], object]) -> Iterator[None]:
    """Keeps renewing the job's lease from a background thread until the `with` block ends.

    The code in the block is interrupted if the lease is taken away or expires. `on_heartbeat` is called at each
    renewal.
    """
    lease_seconds = LEASE.total_seconds()
    finished = threading.Event()
    is_taken_away = False
    renewed_at = time.monotonic()

    def keep_renewing() -> None:
        nonlocal is_taken_away, renewed_at
        pause = lease_seconds / 6
        while not is_taken_away and not finished.wait(pause):
            try:
                asked_at = time.monotonic()
                is_taken_away = not _row_if_still_claimed(job).update(lease=Now() + LEASE)
                renewed_at = asked_at
                pause = lease_seconds / 6
                on_heartbeat()
            except Error:
                connection.close()
                pause = lease_seconds / 30
        connection.close()

    def is_lease_lost() -> bool:
        # The clock is checked too, since on a host that is cut off a renewal hangs and does not fail.
        return is_taken_away or time.monotonic() - renewed_at > lease_seconds

    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        with interrupts.when(is_lease_lost):
            yield
    finally:
        finished.set()
        thread.join()
