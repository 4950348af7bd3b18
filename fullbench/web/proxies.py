"""Notices a reverse proxy that FULLBENCH_TRUSTED_PROXIES does not name, and tells the log and `doctor --deploy`."""

import ipaddress
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress

from cachetools import TTLCache, cached
from django.conf import settings
from django.core.cache import cache
from django.db import Error

from fullbench.errors import Refusal
from fullbench.hooks import Finding
from fullbench.host import sqlite_file
from fullbench.operations import install

logger = logging.getLogger(__name__)

_HEADERS = ("x-forwarded-for", "forwarded", "x-real-ip", "x-forwarded-proto", "x-forwarded-host")
_CACHE_KEY = "fullbench.untrusted-proxy"
_DAY = 86400
_PROBLEM = "Requests are forwarded by {}, which is not a trusted proxy, so all its visitors share one rate limit."
_CURE = "If that is your proxy, add {} to FULLBENCH_TRUSTED_PROXIES, and restart the site."


def notice_untrusted(client: str, headers: Mapping[str, str]) -> None:
    """Reports a request that was forwarded by an untrusted proxy. `client` is the address as Django sees it."""
    if not client or not any(name in headers for name in _HEADERS) or _is_trusted(client):
        return
    # When the server has believed a proxy, it has taken the client's address from this header.
    if settings.TRUSTED_PROXIES and client in headers.get("x-forwarded-for", ""):
        return
    _report(client)


def examine() -> Iterator[Finding]:
    with suppress(Error, Refusal, OSError):
        address = cache.get(_CACHE_KEY) if install.is_installed() else None
        if address and not _is_trusted(address):
            # Anyone who can reach the site directly can send such a header.
            is_ours = not settings.TRUSTED_PROXIES or not ipaddress.ip_address(address).is_global
            yield Finding("settings", "proxy", False, _PROBLEM.format(address), _CURE.format(address), needed=is_ours)


# A process reports once a day, whatever the address, so that nobody can fill the log.
@cached(TTLCache(maxsize=1, ttl=_DAY), key=lambda address: None, lock=threading.Lock())
def _report(address: str) -> None:
    logger.warning("%s %s", _PROBLEM.format(address), _CURE.format(address))
    with suppress(Error, Refusal, ValueError):
        sqlite_file.require_present()
        cache.set(_CACHE_KEY, str(ipaddress.ip_address(address)), 7 * _DAY)


def _is_trusted(address: str) -> bool:
    for trusted in settings.TRUSTED_PROXIES:
        with suppress(ValueError):
            if trusted == "*" or ipaddress.ip_address(address) in ipaddress.ip_network(trusted):
                return True
    return False
