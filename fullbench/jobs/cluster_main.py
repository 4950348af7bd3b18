"""The main program of one django-q2 cluster. It ends the whole cluster when its supervisor ends."""

import os
import signal
import sys

import django
from django.core.management import call_command
from django.db import connection

from fullbench.util import logs


def main() -> None:
    """Runs the cluster that Q_CLUSTER_NAME names."""
    _fork_watchdog()
    django.setup()
    logs.capture_stderr()
    # This can be imported only once Django is set up.
    from fullbench.jobs import restore_guard

    # The cluster's processes inherit the cached answer.
    restore_guard.own_database()
    connection.close()
    call_command("qcluster")


def _fork_watchdog() -> None:
    """Forks a process that kills the cluster when the supervisor's pipe closes, so that none goes on taking jobs."""
    # It is a process and not a thread, because the cluster forks.
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.stdin.buffer.read()
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
