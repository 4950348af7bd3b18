"""The quickstart's sample on all cores, against the processor time that it takes, which is its time if no core is ever idle.

.venv/bin/python -m tests.perf.sample
"""

import os
import time

import psutil

from tests.perf import with_django


def measure(folder):
    from tests.support.cli import Cli

    for name in ("to warm the caches", "timed"):
        before = psutil.cpu_times()
        started = time.monotonic()
        Cli(folder / name, folder).json("quickstart", "--no-serve")
        seconds = time.monotonic() - started
        after = psutil.cpu_times()
    floor = (after.user + after.system - before.user - before.system) / os.cpu_count()
    print(f"The sample took {seconds:.0f} s, {seconds / floor:.2f} times its processor time on {os.cpu_count()} cores.")


if __name__ == "__main__":
    with_django(measure)
