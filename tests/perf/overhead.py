"""What Fullbench itself costs: the gateway's delay to the first token, and its own work around an attempt.

    .venv/bin/python -m tests.perf.overhead

The attempts are on a generated project with as many files and bytes as pallets/click.
TEST_SANDBOX=docker, with DOCKER_HOST, measures that backend.
"""

import json
import multiprocessing
import statistics
import time
from contextlib import contextmanager

import httpx

from tests.perf import with_django

TIMES = 100
ATTEMPTS = 15
CLIENT = "claude-code:scripted-owl"
# Words in the commands that Fullbench runs for itself.
OURS = {"capture", "hide", "restore"}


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


@contextmanager
def in_another_process(serving):
    """Keeps a context manager open in a child process, and yields its value."""
    ours, theirs = multiprocessing.Pipe()

    def child():
        with serving as given:
            theirs.send(given)
            theirs.recv()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.send("done")
        process.join()


@contextmanager
def scripted_provider():
    from sandboxes.scripted import provider as scripted

    with scripted.serve_provider([]) as upstream:
        yield upstream.origin, upstream.key


def gateway(place, where):
    """Times a request of 100 turns, sent alternately straight to the scripted provider and through the gateway."""
    from sandboxes.gateway import server
    from sandboxes.gateway.session import GatewaySession, Route
    from sandboxes.providers.pricing import Prices
    from sandboxes.providers.table import PUBLIC_PROVIDERS

    turns = [{"role": "user", "content": [{"type": "text", "text": "word " * 400}]}] * 100
    for provider in PUBLIC_PROVIDERS.values():
        field = "input" if provider.name == "openai" else "messages"
        path = provider.routes[0]
        request = {"model": "m", "stream": True, field: turns}
        if provider.name == "google":
            path = "/v1beta/models/m:streamGenerateContent?alt=sse"
            request = {"contents": [{"role": "user", "parts": [{"text": "word " * 400}]}] * 100}
        body = json.dumps(request).encode()
        with place(scripted_provider()) as (origin, provider_key):
            session = GatewaySession(Route(provider, origin, provider_key, "m", Prices()))
            with (
                place(server.serve_gateway(session)) as socket,
                httpx.Client(trust_env=False) as straight,
                httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as through,
            ):
                ways = [(straight, origin, provider_key), (through, "http://gateway", session.token)]
                pairs = [
                    [first_token(client, url + path, body, provider.auth_headers(key)) for client, url, key in ways]
                    for _ in range(TIMES)
                ]
        floor, ours = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(
            f"{provider.title}, {len(body) // 1000} kB, {where}: "
            f"{floor:.1f} ms straight, {ours:.1f} ms through, +{ours - floor:.1f} ms"
        )


def gateways():
    gateway(in_another_process, "a process each, as in a run")
    # Here the three also wait for one interpreter.
    gateway(lambda serving: serving, "all in one process")


def attempts(name):
    """Times each attempt from its claim to its record, without the time inside the client and the tests."""
    from benchmarks.models import Benchmark
    from benchmarks.runs.launch import launcher
    from benchmarks.runs.launch.orders import Order
    from benchmarks.runs.models import Attempt, Version
    from fullbench.jobs import kinds, leases
    from fullbench.operations import install
    from fullbench.workspaces.local import local_member
    from sandboxes import backends

    install.install()
    member = local_member()
    kind = kinds.JOB_KINDS[Attempt]
    run = launcher.start_run(
        member, Version.objects.numbered(Benchmark.objects.of(member).named(name)), Order([CLIENT], 10)
    )
    start, sandbox = empty_sandbox()
    inside = []
    run_command = sandbox.run

    def timed(self, command):
        result = run_command(self, command)
        if not OURS.intersection(command.argv):
            # A command's time includes its start, which is ours.
            inside.append(result.seconds - start)
        return result

    sandbox.run = timed
    rows = []
    while len(rows) < ATTEMPTS and run.attempts().unfinished().exists():
        inside.clear()
        started = time.perf_counter()
        leases.run_job(kind, leases.claim(kind, run.attempts()))
        # One that changed nothing had no verifier.
        if len(inside) > 1:
            rows.append((time.perf_counter() - started - sum(inside), sum(inside)))
    launcher.cancel_run(member, run)
    ours, bare = map(statistics.median, zip(*rows, strict=True))
    print(
        f"{backends.current_backend().name}, {len(rows)} attempts: {ours:.2f} s of our own beside {bare:.2f} s of the client "
        f"and the tests, ratio {ours / bare:.2f}"
    )


def empty_sandbox():
    from sandboxes.backends import open_sandbox
    from sandboxes.protocol import Command, SandboxPlan

    with open_sandbox(SandboxPlan()) as box:
        return statistics.median(box.run(Command(["true"])).seconds for _ in range(11)), type(box)


def measure(folder):
    from django.conf import settings

    from tests.support import calc
    from tests.support.cli import Cli

    gateways()
    lines = [f"VALUE_{number} = {number**5}\n" for number in range(400)]
    calc.make(folder / "mirrors", {f"more/m{at}.py": f"# {at}\n" + "".join(lines) for at in range(165)})
    Cli(settings.DATA_DIR, folder / "mirrors").json("quickstart", calc.URL, "--since", "2026-01-01", "--no-serve")
    attempts("calc")


if __name__ == "__main__":
    with_django(measure)
