"""Lists what this machine can run, so that a worker takes only the jobs that it can do."""

import logging
from contextlib import suppress
from functools import cache

import psutil
from cachetools.func import ttl_cache
from django.conf import settings

from fullbench.errors import Fault, Refusal
from sandboxes import backends
from sandboxes.diagnostics import doctor
from sandboxes.protocol import LARGE_LIMITS, MB
from sandboxes.recipes import RECIPES

logger = logging.getLogger(__name__)

LARGE_SANDBOX = "the large sandbox"
DOCKERFILES = "Dockerfiles"


@ttl_cache(ttl=60)
def local_capabilities() -> tuple[str, ...]:
    """Returns the name of this machine's backend, then LARGE_SANDBOX and DOCKERFILES if it can run those.

    The result is empty if no backend works. It is cached for a minute.
    """
    with suppress(Refusal, Fault):
        capabilities = [backends.current_backend().name]
        has_memory = settings.LARGE_SANDBOX and psutil.virtual_memory().total >= LARGE_LIMITS.memory_mb * MB
        if has_memory and not any(map(doctor.recipe_problem, RECIPES.values())):
            capabilities.append(LARGE_SANDBOX)
        if not backends.backend_problem("docker"):
            capabilities.append(DOCKERFILES)
        return tuple(capabilities)
    return ()


def worker_capabilities() -> tuple[str, ...]:
    """Returns this machine's capabilities for the list of workers. If there are none, it logs the reason once."""
    capabilities = local_capabilities()
    if not capabilities:
        _log_missing_backend()
    return capabilities


@cache
def _log_missing_backend() -> None:
    try:
        backends.current_backend()
    except (Refusal, Fault) as error:
        logger.warning("This worker can run no sandbox. %s", error)
