"""A command does its own jobs, on all cores, so that it needs no server."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from django.db import connection

from fullbench.error_codes import Code
from fullbench.errors import RUN_DOCTOR, Refusal
from fullbench.host import caches
from fullbench.jobs import lanes, leases, restore_guard
from fullbench.jobs.kinds import JOB_KINDS, JobKind
from fullbench.jobs.models import J, JobQuerySet
from fullbench.util import interrupts

Progress = Callable[[int, int], object]


def run_until_done(jobs: JobQuerySet[J], progress: Progress = lambda done, total: None) -> None:
    """Returns when none of the jobs is unfinished. Workers may help. Ctrl-C hands the running ones back."""
    kind = JOB_KINDS[jobs.model]
    stop = threading.Event()
    restore_guard.require_not_replaced()
    caches.clear_abandoned()
    with ThreadPoolExecutor(lanes.slots(kind.lane)) as pool:
        slots = [pool.submit(_work, kind, jobs, stop) for _ in range(lanes.slots(kind.lane))]
        try:
            while True:
                restore_guard.require_not_replaced()
                total = jobs.count()
                progress(total - jobs.unfinished().count(), total)
                ended, busy = wait(slots, timeout=0.5, return_when=FIRST_EXCEPTION)
                for slot in ended:
                    slot.result()
                if not busy:
                    break
                leases.reclaim_expired()
        finally:
            stop.set()
    if jobs.unfinished().exists():
        raise Refusal(Code.CANNOT_WORK, "Some of the work cannot be done by this process.", RUN_DOCTOR)
    progress(total, total)


def _work(kind: JobKind[J], jobs: JobQuerySet[J], stop: threading.Event) -> None:
    try:
        with interrupts.when(stop.is_set):
            while not stop.is_set():
                if job := leases.claim(kind, jobs):
                    leases.run_job(kind, job)
                elif jobs.unfinished().filter(kind.able()).exists():
                    stop.wait(0.2)
                else:
                    return
    finally:
        connection.close()
