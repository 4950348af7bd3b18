"""Finds the graded attempts that a new run can carry forward, so that nothing is paid for twice."""

from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Setup, Version
from benchmarks.runs.setups import resolver
from benchmarks.runs.setups.resolved import ResolvedSetup


class Place(NamedTuple):
    """What makes two attempts the same, in whichever version they are."""

    setup_name: str
    revision_id: int
    arm: str
    repetition: int


def find_carried_attempts(version: Version, setups: Sequence[ResolvedSetup], repetitions: int) -> dict[Place, int]:
    """Returns the id of the newest graded attempt that these setups have made on each of the version's revisions."""
    names = {setup.facts.portable_identity: setup.name for setup in setups}
    of_versions = {"entrant__run__version__benchmark": version.benchmark_id, "entrant__run__version__evaluation": ""}
    earlier = {each.pk: each.facts for each in Setup.objects.filter(**of_versions).distinct()}
    name_by_setup = {
        pk: names[facts.portable_identity] for pk, facts in earlier.items() if facts.portable_identity in names
    }
    images = {
        revision_id: resolver.image_and_limits(digest)[0]
        for revision_id, digest in version.tasks.values_list("revision", "revision__digest")
    }
    graded = Attempt.objects.filter(
        **of_versions, entrant__setup__in=name_by_setup, outcome__in=GRADED_OUTCOMES, repetition__lte=repetitions
    )
    rows = graded.order_by("pk").values_list("pk", "reused", "entrant__setup", "task__revision", "arm", "repetition")
    return {
        Place(name_by_setup[setup], revision, arm, repetition): original or attempt
        for attempt, original, setup, revision, arm, repetition in rows
        # A release with another sandbox image makes another setup.
        if images.get(revision) in earlier[setup].image_definitions
    }
