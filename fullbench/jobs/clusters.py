"""Starts, restarts and stops the django-q2 cluster of one lane."""

import logging
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

from fullbench.host import processes
from fullbench.jobs import lanes
from fullbench.jobs.cluster_state import FOLDER_VARIABLE, ClusterState
from fullbench.jobs.kinds import Lane

logger = logging.getLogger(__name__)

# A cluster is restarted if it leaves work waiting for this long with no sign of life.
STALL_SECONDS = 90.0


class Cluster:
    """A supervisor's handle on the django-q2 processes of one lane. Creating an instance starts the processes."""

    def __init__(self, lane: Lane, folder: Path) -> None:
        self.lane = lane
        (folder / lane).mkdir()
        self.state = ClusterState(folder / lane)
        self._start()

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def supervise(self) -> None:
        """Restarts this lane's django-q2 processes if they have died or stalled, and wakes them if jobs are waiting."""
        has_work = lanes.has_work(self.lane)
        if not has_work:
            self._last_idle = time.time()
        silent_seconds = time.time() - max(self._last_idle, self.state.last_activity())
        if not self.is_alive() or silent_seconds > STALL_SECONDS:
            logger.warning("The %s lane stopped making progress; restarting it.", self.lane)
            self._kill()
            self._start()
        # This comes last, since a stalled cluster may have been holding the database's lock.
        if has_work:
            lanes.wake(self.lane)

    def drain(self) -> None:
        """Asks this lane's django-q2 processes to finish their jobs and exit. New work is left to other machines."""
        if not self.state.is_draining():
            self.state.request_drain()
            self.process.send_signal(signal.SIGTERM)

    def stop(self) -> None:
        """Asks this lane's django-q2 processes to put their running jobs back in the queue and exit."""
        self.drain()
        self.state.request_stop()

    def join(self) -> None:
        """Waits up to ten seconds for the cluster to end, and then kills whatever is left of it."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self._kill()

    def _start(self) -> None:
        self.state.record_activity()
        self._last_idle = time.time()
        env = {
            **os.environ,
            **system_proxy_variables(),
            "Q_CLUSTER_NAME": self.lane.value,
            FOLDER_VARIABLE: str(self.state.folder),
        }
        # The cluster ends when its stdin closes, and so also when this process is killed.
        self.process = processes.start(
            [sys.executable, "-P", "-m", "fullbench.jobs.cluster_main"],
            env=env,
            stdin=subprocess.PIPE,
            stdout=sys.stderr.fileno(),
            stderr=None,
        )

    def _kill(self) -> None:
        processes.kill(self.process)
        if self.process.stdin:
            self.process.stdin.close()


def system_proxy_variables() -> dict[str, str]:
    """Returns the operating system's proxy settings as environment variables, if no proxy variable is set already.

    With no such variable, Python asks macOS for the settings, and that can crash a process that was forked.
    """
    if urllib.request.getproxies_environment():
        return {}
    proxies = {f"{scheme}_proxy": url for scheme, url in urllib.request.getproxies().items()}
    return {**proxies, "no_proxy": "localhost,127.0.0.1"}
