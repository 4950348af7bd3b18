"""Runs a command's jobs in the command's own process, on all cores, so that it needs no server."""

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

# A callback that takes how many things are done, and how many there are in all.
Progress = Callable[[int, int], object]


def run_until_done(jobs: JobQuerySet[J], progress: Progress = lambda done, total: None) -> None:
    """Runs these jobs on threads of this process until none is queued or running. Workers may take some of them too.

    `progress` is called with the number of jobs that have ended and the total. Refuses if jobs remain that this machine
    cannot run. Ctrl-C puts the jobs that this process is running back in the queue.
    """
    kind = JOB_KINDS[jobs.model]
    slots = lanes.slots(kind.lane)
    stop = threading.Event()
    restore_guard.require_not_replaced()
    caches.clear_abandoned()
    with ThreadPoolExecutor(slots) as pool:
        threads = [pool.submit(_run_jobs, kind, jobs, stop) for _ in range(slots)]
        try:
            while True:
                restore_guard.require_not_replaced()
                total = jobs.count()
                progress(total - jobs.unfinished().count(), total)
                ended, running = wait(threads, timeout=0.5, return_when=FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
                if not running:
                    break
                leases.reclaim_expired()
        finally:
            stop.set()
    if jobs.unfinished().exists():
        raise Refusal(Code.CANNOT_WORK, "Some of the work cannot be done by this process.", RUN_DOCTOR)
    progress(total, total)


def try_once(jobs: JobQuerySet[J]) -> None:
    """Runs each of these jobs that is due, once, on this thread. One that fails is left for a worker to try again."""
    kind = JOB_KINDS[jobs.model]
    for pk in list(jobs.values_list("pk", flat=True)):
        if job := leases.claim(kind, jobs.filter(pk=pk)):
            leases.run_job(kind, job)


def _run_jobs(kind: JobKind[J], jobs: JobQuerySet[J], stop: threading.Event) -> None:
    """Claims and runs jobs from `jobs` on this thread, until `stop` is set or this machine can run none that remain."""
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
