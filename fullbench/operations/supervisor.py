"""A worker: it keeps a cluster going in each lane, says how it is, trims its cache, and drains when told to stop."""

import logging
import signal
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata

from django.conf import settings
from django.db import Error, close_old_connections, connection
from django.db.models.functions import Now

from fullbench import hooks
from fullbench.errors import Refusal
from fullbench.host import caches, sqlite_file
from fullbench.jobs import lanes, leases, restore_guard
from fullbench.jobs.clusters import Cluster
from fullbench.jobs.kinds import LANES
from fullbench.operations.cleanup import janitor
from fullbench.operations.models import Worker
from fullbench.util.notices import notice
from fullbench.util.text import format_count

logger = logging.getLogger(__name__)

_TICK_SECONDS = 2


def run_until_stopped() -> None:
    """SIGTERM lets the jobs under way finish. Ctrl-C, or a second signal, hands them back at once."""
    drain, leave = threading.Event(), threading.Event()

    def stop(number: int, frame: object) -> None:
        if number == signal.SIGINT or drain.is_set():
            leave.set()
        drain.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    _work(drain, leave)


@contextmanager
def beside() -> Iterator[None]:
    """Works from a thread, until the block ends."""
    stop = threading.Event()

    def work() -> None:
        try:
            _work(stop, stop)
        except Refusal as refusal:
            logger.error("%s", refusal)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _work(drain: threading.Event, leave: threading.Event) -> None:
    """Works until it is told to stop. Raises a Refusal if it stopped because its database was lost or replaced."""
    restore_guard.require_not_replaced()
    reasons_to_stop: list[Refusal] = []

    # It has a thread of its own, so that a store that is slow to answer does not hold up the clusters.
    def watch() -> None:
        while not leave.wait(_TICK_SECONDS):
            try:
                close_old_connections()
                restore_guard.require_not_replaced()
                with suppress(Error):
                    sqlite_file.require_whole()
            except (sqlite_file.Lost, restore_guard.Replaced) as refusal:
                reasons_to_stop.append(refusal)
                leave.set()
                drain.set()
            except Refusal:
                # A full disk is waited out. The worker's own report meets it too, and logs it.
                continue
        connection.close()

    threading.Thread(target=watch, daemon=True).start()
    try:
        _tend_clusters(drain, leave)
    finally:
        leave.set()
    if reasons_to_stop:
        raise reasons_to_stop[0]


def _tend_clusters(drain: threading.Event, leave: threading.Event) -> None:
    lanes.schedule_sweep()
    own = uuid.uuid4()
    janitor.start(leave, trims=True)
    with caches.scratch() as folder:
        clusters = [Cluster(lane, folder) for lane in LANES]
        try:
            while not drain.wait(_TICK_SECONDS):
                with _outlived():
                    for cluster in clusters:
                        cluster.tend()
                    # Sooner than the sweep, which may be a minute and a half away.
                    leases.reclaim_expired()
                    _report(own, clusters)
            _drain(own, clusters, leave)
        finally:
            for cluster in clusters:
                cluster.dismiss()
            for cluster in clusters:
                cluster.join()
            with _outlived():
                Worker.objects.filter(pk=own).delete()


def _drain(own: uuid.UUID, clusters: Sequence[Cluster], leave: threading.Event) -> None:
    def jobs() -> list[str]:
        return [job for cluster in clusters if cluster.process.poll() is None for job in cluster.post.jobs()]

    deadline = time.monotonic() + settings.DRAIN_SECONDS
    for cluster in clusters:
        cluster.drain()
    if not leave.is_set() and (named := list(filter(None, jobs()))):
        notice(f"Finishing {format_count(len(named), 'job')}. Another signal hands them back at once.")
    while jobs() and time.monotonic() < deadline and not leave.wait(_TICK_SECONDS / 4):
        with _outlived():
            _report(own, clusters)


def _report(own: uuid.UUID, clusters: Sequence[Cluster]) -> None:
    facts = {
        "abilities": [ability for each in hooks.worker_abilities for ability in each()],
        "jobs": {cluster.lane: sorted(filter(None, cluster.post.jobs())) for cluster in clusters},
        "is_draining": clusters[0].post.is_draining(),
        "seen_at": Now(),
    }
    if not Worker.objects.filter(pk=own).update(**facts):
        name, version = (settings.WORKER_NAME or socket.gethostname())[:200], metadata.version("fullbench")
        Worker.objects.create(pk=own, name=name, version=version, slots=settings.SLOTS, **facts)


@contextmanager
def _outlived() -> Iterator[None]:
    try:
        yield
    except Error as error:
        if problem := sqlite_file.explain(error):
            logger.error("%s", problem)
        else:
            logger.warning("The database did not answer: %s", error)
        connection.close()
