"""Claim, lease, record and sweep: each job gets exactly one result, whichever workers die."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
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
BACK_OFF = timedelta(seconds=2)
MOST_FAULTS = 3
MOST_LAPSES = 10
MOST_PASSED = 32


def claim(kind: JobKind[J], among: JobQuerySet[J] | None = None) -> J | None:
    """Takes the first job that is due, or None."""
    due = (kind.jobs() if among is None else among).due().filter(kind.able()).order_by(*kind.order)
    at_hand, free = _at_hand(kind, due), due.select_for_update(skip_locked=True, of=["self"])
    with transaction.atomic():
        job = (free.filter(pk__in=at_hand).first() if at_hand else None) or free.first()
        if job is None:
            return None
        unclaimed = kind.jobs().filter(
            restore_guard.is_own_database(), pk=job.pk, epoch=job.epoch, state=JobState.QUEUED
        )
        if not unclaimed.update(state=JobState.RUNNING, epoch=F("epoch") + 1, lease=Now() + LEASE):
            return None
        job.refresh_from_db()
        return job


def _at_hand(kind: JobKind[J], due: JobQuerySet[J]) -> list[int]:
    """Only of those whose turn is near, so that no job is passed over for long."""
    if not kind.prefers:
        return []
    field, is_here = kind.prefers
    first = list(due.values_list("id", kind.order[0], field)[:MOST_PASSED])
    here = set(filter(is_here, {needs for _, _, needs in first}))
    return [pk for pk, turn, needs in first if turn < first[0][1] + MOST_PASSED and needs in here]


def run_job(kind: JobKind[J], job: J, alive: Callable[[], object] = lambda: None) -> None:
    """Does a claimed job, and records how it ended unless the claim was lost meanwhile."""
    started, cause = time.monotonic(), ""
    try:
        with _heartbeat(job, alive), caches.in_use(), outages.waited_out():
            record = kind.work(job)
        with transaction.atomic():
            if is_ours := _held(job).update(state=JobState.DONE, lease=None, error="", finished_at=Now()):
                record()
        ending = "done" if is_ours else "overtaken"
    except (Exception, interrupts.Interrupted) as error:
        if is_away := isinstance(error, Exception) and outages.is_outage(error):
            connection.close()
        with outages.waited_out(), suppress(interrupts.Interrupted):
            ending, cause = "overtaken", _cause(error)
            ending = outages.retry_during_outage(partial(_put_back, kind, job, error, is_away))
    facts = {"kind": job._meta.model_name, "job": job.pk, "epoch": job.epoch, "ending": ending, "cause": cause}
    logs.event("job", **facts, seconds=round(time.monotonic() - started, 3))


def _put_back(kind: JobKind[J], job: J, error: BaseException, is_outage: bool) -> str:
    """Returns what became of a job that gave no result."""
    held, cause = _held(job), _cause(error)
    command = error.first_command if isinstance(error, Refusal | Paused) else ""
    again = partial(held.update, state=JobState.QUEUED, lease=None, next_command=command)
    if isinstance(error, interrupts.Interrupted):
        again()
        return "handed_back"
    if is_outage:
        again(not_before=Now() + BACK_OFF)
        return "outage"
    if isinstance(error, Paused):
        held.update(state=JobState.PAUSED, lease=None, error=cause, next_command=command)
        return "paused"
    if isinstance(error, Postponed):
        again(faults=F("faults") + 1, error=cause, not_before=error.until)
        return "postponed"
    if not isinstance(error, Fault | Refusal):
        logger.error("%s %s failed", type(job).__name__, job.pk, exc_info=error)
    if job.faults + 1 >= MOST_FAULTS or (isinstance(error, Refusal) and not isinstance(error, Fault)):
        _fail(kind, job, held, cause, command)
        return "failed"
    wait = max(BACK_OFF * 4**job.faults, timedelta(seconds=getattr(error, "retry_after", 0)))
    again(faults=F("faults") + 1, error=cause, not_before=Now() + wait)
    return "fault"


def _cause(error: BaseException) -> str:
    if isinstance(error, Refusal | Paused | Postponed | interrupts.Interrupted):
        return str(error)
    if problem := sqlite_file.explain(error):
        return str(problem)
    return tail(str(error) if isinstance(error, Fault) else f"{type(error).__name__}: {error}", 2000)


def requeue(jobs: JobQuerySet[J]) -> int:
    """Gives jobs that ended without a result a fresh start."""
    return jobs.update(
        state=JobState.QUEUED, faults=0, lapses=0, error="", next_command="", not_before=None, finished_at=None
    )


def reclaim_expired() -> None:
    for kind in JOB_KINDS.values():
        for job in kind.jobs().expired():
            # Still conditional on expiry: a slow worker may have renewed its lease just now.
            lapsed = _held(job).expired()
            if job.lapses + 1 >= MOST_LAPSES:
                _fail(kind, job, lapsed, f"Its worker was lost {MOST_LAPSES} times.")
            else:
                lapsed.update(state=JobState.QUEUED, lease=None, lapses=F("lapses") + 1)


def _held(job: Job) -> JobQuerySet[Any]:
    return JobQuerySet(type(job)).filter(
        restore_guard.is_own_database(), pk=job.pk, epoch=job.epoch, state=JobState.RUNNING
    )


def _fail(kind: JobKind[J], job: J, held: JobQuerySet[J], cause: str, command: str = "") -> None:
    with transaction.atomic():
        if held.update(state=JobState.FAILED, lease=None, error=cause, next_command=command, finished_at=Now()):
            job.refresh_from_db()
            kind.give_up(job)


@contextmanager
def _heartbeat(job: Job, alive: Callable[[], object]) -> Iterator[None]:
    finished, is_taken, renewed = threading.Event(), False, time.monotonic()

    def beat() -> None:
        nonlocal is_taken, renewed
        pause = LEASE.total_seconds() / 6
        while not is_taken and not finished.wait(pause):
            try:
                asked = time.monotonic()
                is_taken = not _held(job).update(lease=Now() + LEASE)
                renewed, pause = asked, LEASE.total_seconds() / 6
                alive()
            except Error:
                connection.close()
                pause = LEASE.total_seconds() / 30
        connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        # By the clock, since on a host that is cut off a renewal hangs, and does not fail.
        with interrupts.when(lambda: is_taken or time.monotonic() - renewed > LEASE.total_seconds()):
            yield
    finally:
        finished.set()
        thread.join()
