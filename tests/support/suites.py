"""Writes a suite of whole benchmarks straight into the database."""

from types import SimpleNamespace

from django.urls import reverse

from benchmarks.suites.models import Suite
from benchmarks.tasks.models import Revision
from tests.support import worlds


def build(member, mirrors, members=3, name="web", entrants=worlds.ENTRANTS, **sizes):
    """Returns a suite in which each member has been run by the same entrants."""
    suite = Suite.objects.create(workspace=member.workspace, name=name, is_private=False)
    parts = []
    for number in range(members):
        world = worlds.build(member, mirrors, f"{name}{number}", **sizes, with_run=False)
        suite.memberships.create(benchmark=world.benchmark, key=f"{name}{number}")
        world.run = worlds.add_run(member, world.version, sizes.get("repetitions", 3), entrants)
        parts.append(world)
    revisions = list(Revision.objects.filter(benchmark__memberships__suite=suite))
    for revision in revisions:
        revision.change_id = str(revision.pk)
    Revision.objects.bulk_update(revisions, ["change_id"], batch_size=500)
    return SimpleNamespace(suite=suite, members=parts)


def urls(suite):
    """Returns the URL of each of a suite's signed-in pages, by its name."""
    names = ("suite", "start-suite-run", "suite-attempts", "publish-suite", "refresh-suite", "suite-appeal")
    return {name: reverse(name, args=[suite.pk]) for name in names}
