"""What this machine can run."""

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

LARGE_SANDBOX, DOCKERFILES = "the large sandbox", "Dockerfiles"


@ttl_cache(ttl=60)
def local_capabilities() -> tuple[str, ...]:
    """Its backend first. Nothing, if it has none."""
    with suppress(Refusal, Fault):
        backend = backends.current_backend().name
        has_room = settings.LARGE_SANDBOX and psutil.virtual_memory().total >= LARGE_LIMITS.memory_mb * MB
        more = {
            LARGE_SANDBOX: has_room and not any(map(doctor.recipe_problem, RECIPES.values())),
            DOCKERFILES: not backends.backend_problem("docker"),
        }
        return backend, *(name for name, has in more.items() if has)
    return ()


def worker_capabilities() -> tuple[str, ...]:
    if not (found := local_capabilities()):
        _say_why_not()
    return found


@cache
def _say_why_not() -> None:
    try:
        backends.current_backend()
    except (Refusal, Fault) as error:
        logger.warning("This worker can run no sandbox. %s", error)
