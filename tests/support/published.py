"""Makes publications of any size from generated attempts. Their snapshots are signed and scored like any other."""

import random
from datetime import date, timedelta
from hashlib import sha1
from itertools import product

from django.forms import model_to_dict

from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.versions.task_selection import Exclusion
from benchmarks.scoring import leaderboard
from benchmarks.scoring.inputs import ScoredAttempt
from fullbench.host import storage
from mining.models import MiningRun
from publishing.actions import creators, publications
from publishing.community import forks
from publishing.signing import documents
from tests.support import worlds
from tests.support.worlds import MARKUP

_PATCH = "diff --git a/calc.py b/calc.py\n--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    pass\n+    {}\n"

# A title with every character that could break out of HTML, XML, Markdown or a spreadsheet.
TITLE = f'{MARKUP} ]( "&amp; }} =1 \uffff é'


def profile(member, handle="acme", name="Acme", link=""):
    return creators.save_profile(member, handle, name, link, creators.terms_digest())


def generate(member, mirrors, address, tasks=60, entrants=6, title="", description="", spread=0.5):
    """Publishes a page with three repetitions in each arm. A small `spread` between the entrants makes many of them tied."""
    world = worlds.build(member, mirrors, address)
    rng = random.Random(7)
    seed = publications.preview(member, world.version, address, title or f"Coding agents on {address}", description)
    task_list = [_task(seed.tasks[0], number) for number in range(tasks)]
    hardness = {task.ref: rng.uniform(-0.45, 0.45) for task in task_list}
    patches = [storage.put(_PATCH.format(body).encode()) for body in ("return a - b", "return a + b")]
    models = [entry.model for entry in CatalogueEntry.objects.exclude(provider="openrouter")]
    entrant_list = []
    for number in range(entrants):
        skill = 0.75 - spread * number / entrants
        price = rng.uniform(0.05, 1.5)
        attempts = [
            ScoredAttempt(
                task=task.ref,
                arm=arm,
                repetition=repetition,
                outcome="passed" if (passed := rng.random() < skill + hardness[task.ref]) else "failed",
                reason="" if passed else "tests_failed",
                microdollars=round(rng.uniform(0.5, 1.5) * price * 1e6),
                milliseconds=rng.randrange(40_000, 400_000),
                patch=patches[passed],
            )
            for task, arm, repetition in product(task_list, "ab", (1, 2, 3))
        ]
        model = models[number] if number < len(models) else f"another-model-{number}"
        entrant_list.append(_entrant(seed.entrants[number % 2], model, attempts))
    reason = "Failed the check fails_before. No test fails before the fix, so none can judge it."
    left_out = [Exclusion(sha=_sha(-number - 1), code="invalid", reason=reason) for number in range(tasks // 3)]
    sizes = {"scheduled": tasks * entrants * 6, "valid": tasks * entrants * 6, "tallies": ()}
    snapshot = seed.model_copy(
        update={
            "tasks": tuple(task_list),
            "entrants": tuple(entrant_list),
            "results": leaderboard.score(task_list, entrant_list),
            "small_sample": tasks < 50 or entrants < 2,
            "version": seed.version.model_copy(update={"exclusions": tuple(left_out)}),
            "runs": (seed.runs[0].model_copy(update={"entrants": tuple(each.name for each in entrant_list), **sizes}),),
        }
    )
    return publications.store_publication(world.benchmark, snapshot, world.version)


def forked(member, publication, entrants=("claude-code:claude-opus-5-5",), repetitions=3):
    """Returns the version of a fork that matches the page and has a finished run."""
    benchmark = forks.fork_page(member, publication)
    snapshot = documents.load_snapshot(publication)
    MiningRun.objects.filter(source=benchmark.source).delete()
    template = model_to_dict(publication.version, exclude=["id", "benchmark"])
    version = benchmark.versions.create(**template | {"number": benchmark.versions.count() + 1, "exclusions": []})
    for task in snapshot.tasks:
        revision, _ = benchmark.revisions.get_or_create(digest=task.digest, defaults={"packs": []})
        version.tasks.create(ref=task.ref, public_date=task.public_date, revision=revision)
    worlds.add_run(member, version, repetitions, entrants)
    return version


def _sha(number):
    return sha1(str(number).encode()).hexdigest()


def _task(template, number):
    statement = f"Keep the order of options when a group is nested {number} levels deep\n\nIt is reversed today."
    day = date(2026, 12, 1) - timedelta(days=number % 120)
    fields = {"ref": _sha(number)[:12], "commit": _sha(number), "public_date": day, "statement": statement}
    return template.model_copy(update=fields)


def _entrant(template, model, attempts):
    agent = template.facts.agent.model_copy(update={"model": model})
    facts = template.facts.model_copy(update={"agent": agent, "name": f"{agent.client}:{model}"})
    names = {"id": facts.name.replace(":", "-").replace(".", "-"), "name": facts.name, "setup": facts.digest}
    return template.model_copy(update={**names, "facts": facts, "cutoff": "2026-01", "attempts": tuple(attempts)})
