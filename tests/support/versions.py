"""Writes a frozen version straight into the database, for tests of what happens before any attempt runs."""

from datetime import date

from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks.definitions import Blueprint, Definition
from fullbench.host import storage
from fullbench.util.values import canonical_json
from mining.models import Source
from tests.support.benches import plain_harness

DAY = date(2026, 1, 1)


def frozen(workspace, name="b", private=False):
    """Returns a version that has two tasks, and so 12 attempts for each entrant."""
    place = {"repository": f"https://github.com/a/{name}", "is_private": private}
    source = Source.objects.create(workspace=workspace, recipe="python", since=DAY, **place)
    benchmark = Benchmark.objects.create(
        workspace=workspace, name=name, kind="private" if private else "public", source=source
    )
    counts = {"commits": 2, "ineligible": {}, "exclusions": [], "late_exclusions": 0, "late_edits": 0}
    version = benchmark.versions.create(
        number=1, frozen_at=timezone.now(), agent_seconds=60, since=DAY, until=DAY, **counts
    )
    blueprint = Blueprint(base_tree="", hidden=(), reference=(), harness=plain_harness())
    for ref in ("one", "two"):
        digest = storage.put(canonical_json(Definition(statement=ref, blueprint=blueprint)))
        version.tasks.create(ref=ref, public_date=DAY, revision=benchmark.revisions.create(digest=digest, packs=[]))
    return version
