"""Keeps one django-q2 cluster at work in each lane."""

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
from fullbench.jobs import cluster_state, lanes
from fullbench.jobs.cluster_state import Post
from fullbench.jobs.kinds import Lane

logger = logging.getLogger(__name__)

STALL_SECONDS = 90.0


def _proxy_variables() -> dict[str, str]:
    """Returns the system's proxy settings as variables, if the environment has none.

    With no such variable, Python asks macOS for the settings, and that can crash a process that was forked.
    """
    if urllib.request.getproxies_environment():
        return {}
    proxies = {f"{scheme}_proxy": url for scheme, url in urllib.request.getproxies().items()}
    return {**proxies, "no_proxy": "localhost,127.0.0.1"}


class Cluster:
    def __init__(self, lane: Lane, folder: Path) -> None:
        self.lane = lane
        (folder / lane).mkdir()
        self.post = Post(folder / lane)
        self._start()

    def _start(self) -> None:
        self.post.pulse()
        self._last_idle = time.time()
        env = {
            **os.environ,
            **_proxy_variables(),
            "Q_CLUSTER_NAME": self.lane,
            cluster_state.VARIABLE: str(self.post.folder),
        }
        # The cluster holds the far end of this pipe, and ends when it closes: so also when we are killed.
        self.process = processes.start(
            [sys.executable, "-P", "-m", "fullbench.jobs.cluster_main"],
            env=env,
            stdin=subprocess.PIPE,
            stdout=sys.stderr.fileno(),
            stderr=None,
        )

    def tend(self) -> None:
        """Restarts a cluster that has died, or that has wedged: it lives, yet takes none of the waiting work."""
        if not (has_work := lanes.has_work(self.lane)):
            self._last_idle = time.time()
        silence = time.time() - max(self._last_idle, self.post.last_pulse())
        if self.process.poll() is not None or silence > STALL_SECONDS:
            logger.warning("The %s lane stopped making progress; restarting it.", self.lane)
            self._kill()
            self._start()
        # Only now, since a wedged cluster may have been holding the database's lock.
        if has_work:
            lanes.wake(self.lane)

    def drain(self) -> None:
        """Asks it to finish its jobs and end. It then takes no wake-ups that another host's could use."""
        if not self.post.is_draining():
            self.post.drain()
            self.process.send_signal(signal.SIGTERM)

    def dismiss(self) -> None:
        """Asks it to hand its jobs back and end."""
        self.drain()
        self.post.dismiss()

    def join(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self._kill()

    def _kill(self) -> None:
        processes.kill(self.process)
        if self.process.stdin:
            self.process.stdin.close()
