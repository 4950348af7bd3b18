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
from fullbench.host import database, sqlite_file

logger = logging.getLogger(__name__)

_FORWARDING_HEADERS = ("x-forwarded-for", "forwarded", "x-real-ip", "x-forwarded-proto", "x-forwarded-host")
_CACHE_KEY = "fullbench.untrusted-proxy"
_DAY_SECONDS = 86400
_PROBLEM = "Requests are forwarded by {}, which is not a trusted proxy, so all its visitors share one rate limit."
_FIX = "If that is your proxy, add {} to FULLBENCH_TRUSTED_PROXIES, and restart the site."


def report_if_untrusted(client: str, headers: Mapping[str, str]) -> None:
    """Logs a warning if a request has forwarding headers, but comes from outside FULLBENCH_TRUSTED_PROXIES.

    The sender's IP address is also remembered for a week, for `fullbench doctor --deploy`. Each process does this at
    most once a day. `client` is the IP address that Django sees.
    """
    is_forwarded = any(name in headers for name in _FORWARDING_HEADERS)
    if not client or not is_forwarded or _is_trusted(client):
        return
    # When the server has believed a proxy, it has taken the client's address from this header.
    if settings.TRUSTED_PROXIES and client in headers.get("x-forwarded-for", ""):
        return
    _report(client)


def check_for_untrusted_proxy() -> Iterator[Finding]:
    """Yields a finding if an untrusted proxy has forwarded a request in the last week."""
    with suppress(Error, Refusal, OSError):
        address = cache.get(_CACHE_KEY) if database.is_installed() else None
        if address and not _is_trusted(address):
            # Anyone who can reach the site directly can send such a header, so a public address may be a stranger's.
            is_likely_ours = not settings.TRUSTED_PROXIES or not ipaddress.ip_address(address).is_global
            problem = _PROBLEM.format(address)
            yield Finding("settings", "proxy", False, problem, _FIX.format(address), needed=is_likely_ours)


# A process reports once a day, whatever the address, so that nobody can fill the log.
@cached(TTLCache(maxsize=1, ttl=_DAY_SECONDS), key=lambda address: None, lock=threading.Lock())
def _report(address: str) -> None:
    logger.warning("%s %s", _PROBLEM.format(address), _FIX.format(address))
    with suppress(Error, Refusal, ValueError):
        sqlite_file.require_present()
        cache.set(_CACHE_KEY, str(ipaddress.ip_address(address)), 7 * _DAY_SECONDS)


def _is_trusted(address: str) -> bool:
    for network in settings.TRUSTED_PROXIES:
        with suppress(ValueError):
            if network == "*" or ipaddress.ip_address(address) in ipaddress.ip_network(network):
                return True
    return False
