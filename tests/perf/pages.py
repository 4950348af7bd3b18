"""How long each of the creator's pages takes with 5,000 commits and a run of 2,000 attempts, against a small benchmark.

    .venv/bin/python -m tests.perf.pages

It uses a database of its own, and Django's test client. Leave the machine idle.
"""

import statistics
import time
from importlib import import_module

from tests.perf import with_django


def milliseconds(client, url):
    times = []
    for _ in range(8):
        started = time.perf_counter()
        assert client.get(url).status_code == 200
        times.append((time.perf_counter() - started) * 1000)
    return max(times), statistics.median(times)


def measure(folder):
    from django.test import Client

    from fullbench.operations import install
    from fullbench.workspaces.local import local_member
    from tests.support import worlds

    install.install()
    # As a server does when it starts.
    import_module("fullbench.asgi")
    member = local_member()
    client = Client(SERVER_NAME="localhost")
    client.force_login(member.user)
    small = worlds.urls(worlds.build(member, folder / "mirrors", "small"))
    floors = {name: milliseconds(client, url)[1] for name, url in small.items()}
    for name, url in worlds.urls(
        worlds.build(member, folder / "mirrors", "large", commits=5000, tasks=100, repetitions=5)
    ).items():
        worst, usual = milliseconds(client, url)
        print(f"{name:<16}{usual:5.0f} ms (worst {worst:4.0f}), {usual / floors[name]:4.1f} times the small one's")


if __name__ == "__main__":
    with_django(measure)
