"""Decides which sources' jobs a worker should take, when a site has several machines."""

import os
from collections.abc import Callable

from django.conf import settings
from django.db.models import Q

from mining.models import IMPORTED_RECIPE, Source
from sandboxes.diagnostics import capabilities
from sandboxes.recipes import RECIPES


def job_filter(source_lookup: str, reads_repository: bool = False, runs_sandboxes: bool = True) -> Callable[[], Q]:
    """Returns the `fits` function for a kind of job, which builds a filter for the jobs that this machine can do.

    A job fits if this machine has what the job's source needs. `source_lookup` is the ORM path from a job to its
    source, such as "task__benchmark__source".
    """

    def fits() -> Q:
        if settings.ONE_MACHINE:
            # No other worker could do better, so every job is taken, and one that cannot be done says why.
            return Q()
        if runs_sandboxes and not capabilities.local_capabilities():
            return Q(pk=None)
        unfit = _sources_needing_missing_capabilities() if runs_sandboxes else Q()
        unfit |= _sources_on_other_machines(reads_repository)
        return ~Q(**{f"{source_lookup}__in": Source.objects.filter(unfit)}) if unfit else Q()

    return fits


def _sources_needing_missing_capabilities() -> Q:
    available = capabilities.local_capabilities()
    sources = Q()
    if capabilities.LARGE_SANDBOX not in available:
        sources |= Q(recipe__in=[name for name, recipe in RECIPES.items() if recipe.is_large])
    if capabilities.DOCKERFILES not in available:
        sources |= Q(settings__commands__has_key="dockerfile")
    return sources


def _sources_on_other_machines(reads_repository: bool) -> Q:
    """Returns a filter for the sources whose local files are not on this machine.

    For a job that reads the repository, those may be local checkouts, the sample project or imported tasks. For any
    other job only imported tasks count, because their images exist only on the machine that imported them.
    """
    local_sources = Source.objects.filter(
        Q(repository__startswith="/") if reads_repository else Q(recipe=IMPORTED_RECIPE)
    )
    sources = Q()
    if reads_repository and not os.path.exists(settings.SAMPLE_DIR):
        sources |= Q(repository__startswith=f"https://{settings.SAMPLE_HOST}/")
    if absent := [pk for pk, path in local_sources.values_list("pk", "repository") if not os.path.exists(path)]:
        sources |= Q(pk__in=absent)
    return sources
