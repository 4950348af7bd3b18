"""What Fullbench itself costs: the gateway's delay to the first token, and its own work around an attempt.

    .venv/bin/python tests/perf/overhead.py [NAME]

NAME is a frozen benchmark in FULLBENCH_DATA_DIR. It gains a run of `reference`, so use a copy. Leave the machine idle.
"""

import json
import os
import statistics
import sys
import time

import django
import httpx

TIMES = 100


def first_token(client, url, body, headers):
    started = time.perf_counter()
    with client.stream("POST", url, content=body, headers=headers) as response:
        chunks = response.iter_raw()
        next(chunks)
        seconds = time.perf_counter() - started
        assert response.status_code == 200
        list(chunks)
    time.sleep(0.005)
    return seconds


def gateway():
    """A request of 100 turns, sent in turn straight to the scripted provider and through the gateway."""
    from sandboxes.gateway import server
    from sandboxes.gateway.metering import Prices
    from sandboxes.gateway.providers import PROVIDERS
    from sandboxes.gateway.session import Route, Session
    from sandboxes.scripted import provider as scripted

    turns = [{"role": "user", "content": [{"type": "text", "text": "word " * 400}]}] * 100
    for provider in PROVIDERS.values():
        field, path = "input" if provider.name == "openai" else "messages", provider.routes[0]
        body = json.dumps({"model": "m", "stream": True, field: turns}).encode()
        with scripted.serving([]) as upstream:
            session = Session(Route(provider, upstream.origin, upstream.key, "m", Prices()))
            with (
                server.serving(session) as socket,
                httpx.Client(trust_env=False) as straight,
                httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as through,
            ):
                ways = [(straight, upstream.origin, upstream.key), (through, "http://gateway", session.token)]
                pairs = [
                    [first_token(client, url + path, body, provider.authorisation(key)) for client, url, key in ways]
                    for _ in range(TIMES)
                ]
        floor, ours = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(
            f"{provider.title}, {len(body) // 1000} kB: {floor:.1f} ms straight, {ours:.1f} ms through, +{ours - floor:.1f} ms"
        )


def attempts(name):
    """Each attempt from its claim to its record, less the time inside the agent's command and the tests."""
    from benchmarks.models import Benchmark
    from benchmarks.runs import starting
    from benchmarks.runs.models import Attempt, Version
    from benchmarks.runs.orders import Order
    from fullbench import install
    from fullbench.jobs import kinds, leases
    from fullbench.workspaces.local import local_member
    from sandboxes.backends.watchdog import Watchdog

    install.install()
    member, inside, run_command = local_member(), [], Watchdog.run

    def timed(self, argv, command, **options):
        result = run_command(self, argv, command, **options)
        if "capture" not in command.argv:
            inside.append(result.seconds)
        return result

    Watchdog.run = timed
    run = starting.start_run(
        member, Version.objects.numbered(Benchmark.objects.of(member).named(name)), Order(["reference"])
    )
    start = empty_sandbox()
    rows = []
    for _ in range(min(21, run.attempts().count())):
        inside.clear()
        started = time.perf_counter()
        leases.perform(kinds.KINDS[Attempt], leases.claim(kinds.KINDS[Attempt], run.attempts()))
        # A command's time includes the start of its sandbox, which is ours.
        bare = sum(inside) - start * len(inside)
        rows.append((time.perf_counter() - started - bare, bare))
    starting.cancel_run(member, run)
    ours, bare = map(statistics.median, zip(*rows, strict=True))
    print(f"{len(rows)} attempts: {ours:.2f} s of our own beside {bare:.2f} s of commands, ratio {ours / bare:.2f}")


def empty_sandbox():
    from sandboxes.backends import open_sandbox
    from sandboxes.protocol import Command, Plan

    with open_sandbox(Plan()) as box:
        return statistics.median(box.run(Command(["true"])).seconds for _ in range(11))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullbench.settings"
    django.setup()
    gateway()
    if sys.argv[1:]:
        attempts(sys.argv[1])
