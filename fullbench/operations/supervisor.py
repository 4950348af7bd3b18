"""The `fullbench worker` process: it keeps a cluster running in each lane, reports on itself, and stops cleanly."""

import logging
import signal
import socket
import threading
import time
import uuid
from collections.abc import Iterator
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
from fullbench.jobs.kinds import Lane
from fullbench.operations.cleanup import janitor
from fullbench.operations.models import Worker
from fullbench.util.notices import notice
from fullbench.util.text import format_count

logger = logging.getLogger(__name__)

_TICK_SECONDS = 2


def run_until_stopped() -> None:
    """Runs a worker in the foreground until the process gets a stop signal.

    After SIGTERM, running jobs have FULLBENCH_DRAIN_SECONDS to finish. Ctrl-C or a second signal requeues them at once.
    """
    supervisor = _Supervisor()

    def on_signal(number: int, frame: object) -> None:
        if number == signal.SIGINT or supervisor.draining.is_set():
            supervisor.stop()
        else:
            supervisor.draining.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    supervisor.run()


@contextmanager
def run_in_background() -> Iterator[None]:
    """Runs a worker from a thread until the block ends, and then puts its running jobs back in the queue."""
    supervisor = _Supervisor()

    def run() -> None:
        try:
            supervisor.run()
        except Refusal as refusal:
            logger.error("%s %s", refusal.message, refusal.terminal_advice)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        supervisor.stop()
        thread.join()


class _Supervisor:
    """The main loop of one worker process, which runs until `draining` is set or `stop` is called."""

    def __init__(self) -> None:
        # Once this is set, no new job is taken.
        self.draining = threading.Event()
        # Once this is set, running jobs are not waited for either.
        self._stopping = threading.Event()
        self._id = uuid.uuid4()
        self._clusters: list[Cluster] = []
        self._database_problem: Refusal | None = None

    def stop(self) -> None:
        self._stopping.set()
        self.draining.set()

    def run(self) -> None:
        """Starts each lane's django-q2 processes, keeps them running until this worker is stopped, and then ends them.

        It also schedules the periodic sweep, and starts the thread that cleans the cache. If the database is lost or
        replaced, it stops and raises a `Refusal`.
        """
        restore_guard.require_not_replaced()
        # The watch has a thread of its own, so that a store that is slow to answer does not hold up the clusters.
        threading.Thread(target=self._watch_database, daemon=True).start()
        try:
            lanes.schedule_sweep()
            janitor.start(self._stopping, prunes=True)
            with caches.scratch() as folder:
                self._clusters = [Cluster(lane, folder) for lane in Lane]
                try:
                    self._supervise_clusters()
                    self._drain()
                finally:
                    self._shut_down()
        finally:
            self._stopping.set()
        if self._database_problem:
            raise self._database_problem

    def _watch_database(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            try:
                close_old_connections()
                restore_guard.require_not_replaced()
                with suppress(Error):
                    sqlite_file.require_whole()
            except (sqlite_file.DatabaseLost, restore_guard.DatabaseReplaced) as refusal:
                self._database_problem = refusal
                self.stop()
            except Refusal:
                # A full disk is waited out. `_report` meets it too, and logs it.
                continue
        connection.close()

    def _supervise_clusters(self) -> None:
        while not self.draining.wait(_TICK_SECONDS):
            with _logging_database_errors():
                for cluster in self._clusters:
                    cluster.supervise()
                # The sweep does this too, but may be a minute and a half away.
                leases.reclaim_expired()
                self._report()

    def _drain(self) -> None:
        """Tells this worker's django-q2 processes to take no more jobs, and waits for their running jobs to finish.

        It waits for FULLBENCH_DRAIN_SECONDS at most, and returns early if `stop` is called.
        """
        deadline = time.monotonic() + settings.DRAIN_SECONDS
        for cluster in self._clusters:
            cluster.drain()
        running = [name for name in self._busy_processes() if name]
        if running and not self._stopping.is_set():
            notice(f"Finishing {format_count(len(running), 'job')}. Another signal hands them back at once.")
        while self._busy_processes() and time.monotonic() < deadline and not self._stopping.wait(_TICK_SECONDS / 4):
            with _logging_database_errors():
                self._report()

    def _shut_down(self) -> None:
        for cluster in self._clusters:
            cluster.stop()
        for cluster in self._clusters:
            cluster.join()
        with _logging_database_errors():
            Worker.objects.filter(pk=self._id).delete()

    def _busy_processes(self) -> list[str]:
        """Returns the name of the job that each of this worker's busy django-q2 processes is running.

        The name is "" for a process that is still looking for a job.
        """
        return [name for cluster in self._clusters if cluster.is_alive() for name in cluster.state.job_names()]

    def _report(self) -> None:
        """Saves this worker's abilities and running jobs in its `Worker` row, which the admin and the metrics read."""
        status = {
            "abilities": [ability for list_abilities in hooks.worker_abilities for ability in list_abilities()],
            "jobs": {cluster.lane: sorted(filter(None, cluster.state.job_names())) for cluster in self._clusters},
            "is_draining": self._clusters[0].state.is_draining(),
            "seen_at": Now(),
        }
        if not Worker.objects.filter(pk=self._id).update(**status):
            name = (settings.WORKER_NAME or socket.gethostname())[:200]
            version = metadata.version("fullbench")
            Worker.objects.create(pk=self._id, name=name, version=version, slots=settings.SLOTS, **status)


@contextmanager
def _logging_database_errors() -> Iterator[None]:
    """Logs and suppresses a database error raised in the `with` block, so that the worker survives an outage."""
    try:
        yield
    except Error as error:
        if problem := sqlite_file.explain(error):
            logger.error("%s %s", problem.message, problem.terminal_advice)
        else:
            logger.warning("The database did not answer: %s", error)
        connection.close()
