"""The thread that cleans this machine's cache for as long as a web server or a worker runs."""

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

_CLEAN_EVERY_SECONDS = 30
_PRUNE_EVERY_SECONDS = 900


def start(stop: threading.Event, *, prunes: bool) -> None:
    """Starts a thread that removes deleted benchmarks' entries and abandoned files from the cache until `stop` is set.

    If `prunes` is true, the thread also keeps the cache within its size limit.
    """
    threading.Thread(target=_clean_until_stopped, args=(stop, prunes), daemon=True).start()


def _clean_until_stopped(stop: threading.Event, prunes: bool) -> None:
    pruned_at = time.monotonic()
    while not stop.is_set():
        try:
            with interrupts.when(stop.is_set):
                caches.clear_abandoned()
                for erase in hooks.cache_erasers:
                    erase()
                if prunes and time.monotonic() - pruned_at > _PRUNE_EVERY_SECONDS:
                    pruned_at = time.monotonic()
                    _prune()
        except interrupts.Interrupted:
            return
        except (Error, Fault, OSError, Refusal) as error:
            logger.warning("The cache could not be cleaned: %s", error)
        finally:
            connection.close()
        stop.wait(_CLEAN_EVERY_SECONDS)


def _prune() -> None:
    cache_pruning.prune(settings.CACHE_GB * cache_pruning.GB)
    for hook in hooks.after_cache_pruning:
        hook()
