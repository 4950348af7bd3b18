"""Looks after this machine's cache from a thread, for as long as a site or a worker runs."""

import logging
import threading
import time

from django.conf import settings
from django.db import Error, connection

from fullbench import hooks
from fullbench.errors import Fault, Refusal
from fullbench.host import caches
from fullbench.operations.cleanup import cache_pruning
from fullbench.util import interrupts

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 30
_TRIM_SECONDS = 900


def start(stop: threading.Event, *, trims: bool) -> None:
    """Removes what has been deleted or abandoned and, with `trims`, keeps the cache within its size."""
    threading.Thread(target=_keep_tidy, args=(stop, trims), daemon=True).start()


def _keep_tidy(stop: threading.Event, trims: bool) -> None:
    trimmed = time.monotonic()
    while not stop.is_set():
        try:
            with interrupts.when(stop.is_set):
                caches.clear_abandoned()
                for erase in hooks.cache_erasers:
                    erase()
                if trims and time.monotonic() - trimmed > _TRIM_SECONDS:
                    trimmed = time.monotonic()
                    cache_pruning.prune(settings.CACHE_GB * cache_pruning.GB)
                    for clear in hooks.after_cache_pruning:
                        clear()
        except interrupts.Interrupted:
            return
        except (Error, Fault, OSError, Refusal) as error:
            logger.warning("The cache could not be tidied: %s", error)
        finally:
            connection.close()
        stop.wait(_PAUSE_SECONDS)
