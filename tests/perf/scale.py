"""Time and memory of each step at ten times the usual size, against the usual size.

    .venv/bin/python -m tests.perf.scale

The usual size is 5,000 commits, 50 tasks and 6,000 attempts, all generated. Freezing records each task's controls and
runs none, since that is one job a task. Each step has a process of its own, and memory is its growth at the peak.
"""

import multiprocessing
import re
import time
from datetime import date
from pathlib import Path

from tests.perf import with_django


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def apart(step, clock=time.perf_counter):
    from django.db import connection

    def run():
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        started = clock()
        step()
        results.put((clock() - started, megabytes("VmHWM") - before))

    connection.close()
    results = multiprocessing.get_context("fork").SimpleQueue()
    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    process.join()
    assert process.exitcode == 0
    return results.get()


def steps(member, mirrors, name, times):
    from benchmarks.runs.catalogue import CatalogueEntry
    from benchmarks.runs.models import Entrant
    from benchmarks.runs.results import version_scores
    from benchmarks.runs.versions import freezer
    from fullbench.host import storage
    from fullbench.jobs import kinds, leases
    from mining import miner, sources
    from publishing.actions import publications
    from publishing.models import Publication
    from publishing.signing import keyring
    from publishing.verify import document_checks
    from tests.support import histories, worlds

    histories.generate(mirrors / f"long/{name}", round(5000 * times))
    url = f"https://github.com/long/{name}"
    (source := sources.build_source(member, url, sources.choose_recipe(url, "python"), date(2026, 1, 1), None)).save()

    def mine():
        miner.run_mining(source.runs.create())()
        assert source.commits.count() == 5000 * times

    yield "mining", mine
    tasks = round(50 * times)
    world = worlds.build(member, mirrors, name, commits=tasks * 2, tasks=tasks, repetitions=5, tests=200)
    clients = {"openai": "codex", "anthropic": "claude-code", "openrouter": "opencode"}
    others = [
        each
        for entry in CatalogueEntry.objects.public()
        if (each := f"{clients[entry.provider]}:{entry.model}") not in worlds.ENTRANTS
    ]
    worlds.add_run(member, world.version, 5, others[:10])
    # So that all twelve are ranked, and compared pair by pair.
    Entrant.objects.update(cutoff="2025-01")

    def freeze():
        checks = freezer.control_checks(version := freezer.freeze_version(member, world.benchmark))
        recording = kinds.JobKind(
            checks.model, "sandbox", lambda check: lambda: freezer.number_version_if_checked(check)
        )
        while check := leases.claim(recording, checks):
            leases.run_job(recording, check)
        version.refresh_from_db()
        assert version.number == 2
        assert version.tasks.count() == tasks

    def score():
        assert (
            sum(row.counts.valid for row in version_scores.load_standings(world.version).results.ranked) == 6000 * times
        )

    def verify():
        content = storage.get(Publication.objects.get(version=world.version).document)
        found = document_checks.verify_document(
            content, lambda *_: (keyring.write_keys_file().read_bytes(), "the keys")
        )
        assert found.ok, found.checks

    yield "freezing", freeze
    yield "scoring", score
    yield "publishing", lambda: publications.publish(member, world.version, name, name)
    yield "verifying", verify


def measure(folder):
    from django.conf import settings

    from fullbench.operations import install
    from fullbench.workspaces.local import local_member
    from tests.support import published

    install.install()
    published.profile(member := local_member())
    settings.MINIMUM_TASKS = 2
    # So that no step pays for loading its code.
    for _, step in steps(member, folder / "mirrors", "tiny", 0.1):
        step()
    usual, large = (
        {name: apart(step) for name, step in steps(member, folder / "mirrors", f"times-{times}", times)}
        for times in (1, 10)
    )
    print_growth(usual, large)


def print_growth(usual, large):
    for name in usual:
        (seconds, memory) = usual[name]
        (more_seconds, more_memory) = large[name]
        print(
            f"{name:<11}{seconds:5.1f} s to {more_seconds:5.1f} s, {more_seconds / seconds:4.1f} times; "
            f"{memory:4.0f} MB to {more_memory:4.0f} MB, {more_memory / memory:4.1f} times"
        )


if __name__ == "__main__":
    with_django(measure)
