"""Time and memory of a suite of 100 members, 5,000 tasks and 20 entrants, against a tenth of that; and its page's speed.

    .venv/bin/python -m tests.perf.suite_scale

All of it is generated, with one repetition. Each step has a process of its own, and memory is its growth at the peak.
Time is processor time, since other work on the machine changes between the two sizes.
"""

import statistics
import time

from tests.perf import with_django
from tests.perf.scale import apart, print_growth


def steps(member, mirrors, name, members, tasks=50):
    from benchmarks.runs.catalogue import CatalogueEntry
    from benchmarks.runs.models import Entrant
    from benchmarks.suites import results
    from benchmarks.suites.models import Suite
    from fullbench.host import storage
    from publishing.actions import suite_publications
    from publishing.models import Publication
    from publishing.signing import keyring
    from publishing.verify import document_checks
    from sandboxes.clients import PUBLIC_CLIENTS
    from tests.support import suites

    entries = CatalogueEntry.objects.on_offer()
    names = [
        f"{client.name}:{each.model}"
        for client in PUBLIC_CLIENTS.values()
        for each in entries
        if each.can_run_in(client)
    ]
    sizes = {"entrants": names[:20], "commits": 2 * tasks, "tasks": tasks, "repetitions": 1}
    # Memory that this process had freed would be used again by each step, and so hide a part of its growth.
    apart(lambda: suites.build(member, mirrors, members, name, **sizes))
    suite = Suite.objects.get(name=name)
    # So that all twenty are ranked, and compared pair by pair.
    Entrant.objects.update(cutoff="2025-01")

    def score():
        assert len(results.load_results(suite).standings.results.ranked) == 20

    def verify():
        content = storage.get(Publication.objects.get(page__suite=suite).document)
        found = document_checks.verify_document(
            content, lambda *_: (keyring.write_keys_file().read_bytes(), "the keys")
        )
        assert found.ok, found.checks

    yield "scoring", score
    yield "publishing", lambda: suite_publications.publish_suite(member, suite, name, name)
    yield "verifying", verify


def time_pages(*addresses):
    """Returns the median seconds that each page takes once it has been served, taking turns."""
    from django.test import Client

    client = Client(headers={"host": "127.0.0.1"})
    times = {address: [] for address in addresses}
    for _ in range(201):
        for address in addresses:
            started = time.perf_counter()
            assert client.get(f"/b/{address}").status_code == 200
            times[address].append(time.perf_counter() - started)
    return [statistics.median(each) for each in times.values()]


def measure(folder):
    from django.conf import settings

    from fullbench.operations import install
    from fullbench.workspaces.local import local_member
    from tests.support import published

    install.install()
    settings.MINIMUM_TASKS = 2
    settings.MINIMUM_REPETITIONS = 1
    published.profile(member := local_member())
    # So that no step pays for loading its code.
    for _, step in steps(member, folder / "mirrors", "tiny", 2, tasks=2):
        step()
    sizes = {"tenth": 10, "whole": 100}
    print_growth(
        *(
            {name: apart(step, time.process_time) for name, step in steps(member, folder / "mirrors", *size)}
            for size in sizes.items()
        )
    )
    published.generate(member, folder / "mirrors", "single", tasks=50, entrants=20)
    suite, single = time_pages("whole", "single")
    print(f"The page takes {suite * 1000:.1f} ms, {suite / single:.2f} times a benchmark's of 50 tasks.")


if __name__ == "__main__":
    with_django(measure)
