"""Which sources' jobs a worker should take. On one machine it takes all, so that each says why it cannot be done."""

import os
from collections.abc import Callable

from django.conf import settings
from django.db.models import Q

from mining.models import IMPORTED_RECIPE, Source
from sandboxes.diagnostics import capabilities
from sandboxes.recipes import RECIPES


def job_filter(source: str, reads_repository: bool = False, runs_sandboxes: bool = True) -> Callable[[], Q]:
    """`source` is the way from a job to its source."""

    def fits() -> Q:
        if settings.ONE_MACHINE:
            return Q()
        if runs_sandboxes and not capabilities.local_capabilities():
            return Q(pk=None)
        unfit = (_too_much() if runs_sandboxes else Q()) | _elsewhere(reads_repository)
        return ~Q(**{f"{source}__in": Source.objects.filter(unfit)}) if unfit else Q()

    return fits


def _too_much() -> Q:
    needs = {
        capabilities.LARGE_SANDBOX: Q(recipe__in=[name for name, recipe in RECIPES.items() if recipe.is_large]),
        capabilities.DOCKERFILES: Q(settings__commands__has_key="dockerfile"),
    }
    return Q(
        *(sources for ability, sources in needs.items() if ability not in capabilities.local_capabilities()),
        _connector=Q.OR,
    )


def _elsewhere(reads_repository: bool) -> Q:
    """A checkout is on one host. So are the sample, and an import, whose images were built there."""
    local = Source.objects.filter(Q(repository__startswith="/") if reads_repository else Q(recipe=IMPORTED_RECIPE))
    absent = [pk for pk, path in local.values_list("pk", "repository") if not os.path.exists(path)]
    lacks_sample = reads_repository and not os.path.exists(settings.SAMPLE_DIR)
    sample = Q(repository__startswith=f"https://{settings.SAMPLE_HOST}/") if lacks_sample else Q()
    return sample | (Q(pk__in=absent) if absent else Q())
