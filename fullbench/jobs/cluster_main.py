"""The main program of one django-q2 cluster. It ends the whole cluster when its supervisor ends."""

import os
import signal
import sys

import django
from django.core.management import call_command
from django.db import connection

from fullbench.util import logs


def main() -> None:
    """Runs the django-q2 processes of the lane that the environment variable Q_CLUSTER_NAME names."""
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
    """Forks a watchdog that kills this lane's django-q2 processes once their supervising worker process has gone.

    The watchdog waits for stdin, a pipe from the supervisor, to close. Without it, orphaned processes would go on
    taking jobs.
    """
    # It is a process and not a thread, because the cluster forks.
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.stdin.buffer.read()
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
