"""One django-q2 cluster. Left alone, its processes would outlive their supervisor and go on taking jobs."""

import os
import signal
import sys

import django
from django.core.management import call_command
from django.db import connection

from fullbench.util import logs


def main() -> None:
    # A process and not a thread, because the cluster forks.
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.stdin.buffer.read()
        os.killpg(0, signal.SIGKILL)
    django.setup()
    logs.gather_strays()
    # This can be imported only once Django is set up. The cluster's processes inherit what it remembers.
    from fullbench.jobs import restore_guard

    restore_guard.own_database()
    connection.close()
    call_command("qcluster")


if __name__ == "__main__":
    main()
