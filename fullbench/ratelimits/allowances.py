"""Hourly rate limits, each a sliding window under a key such as an action and a network address."""

import ipaddress
import math
from datetime import timedelta

from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.ratelimits.models import Allowance
from fullbench.util.text import format_count

_WINDOW_SECONDS = 3600
# Changing the salt would reset every count.
_SALT = "fullbench.limits.counting"


class RateLimited(Refusal):
    """A refusal because a rate limit is used up. It can be tried again after `seconds`."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(Code.TOO_MANY, message, f"Try again in {format_count(math.ceil(seconds / 60), 'minute')}.")
        self.seconds = seconds


def consume_or_delay(key: str, per_hour: int) -> int:
    """Counts one use of the hourly rate limit that `key` names, and returns 0.

    If there have been `per_hour` uses in the last hour already, it counts nothing and returns the seconds to wait.
    """
    with transaction.atomic():
        allowance, _ = Allowance.objects.select_for_update().get_or_create(key=_hash(key))
        now = timezone.now().timestamp()
        recent_uses = [used_at for used_at in allowance.uses if used_at > now - _WINDOW_SECONDS]
        if len(recent_uses) >= per_hour:
            return math.ceil(float(recent_uses[-per_hour]) + _WINDOW_SECONDS - now)
        allowance.uses = [*recent_uses, now]
        allowance.save()
    return 0


def consume(plural_noun: str, network: str, per_hour: int) -> None:
    """Counts one action against a client network's hourly rate limit, and raises `RateLimited` if that is used up.

    `plural_noun` names the kind of action, such as "reports".
    """
    if seconds := consume_or_delay(f"{plural_noun} {network}", per_hour):
        raise RateLimited(f"Only {per_hour} {plural_noun} an hour can come from one network address.", seconds)


def reset(key: str) -> None:
    """Forgets every use that was counted against the rate limit that `key` names."""
    Allowance.objects.filter(key=_hash(key)).delete()


def client_network(request: HttpRequest) -> str:
    """Returns the IPv4 address or the IPv6 /64 network that a request came from, or "" if that is unknown.

    No header is read here. The server takes a forwarded address only from a proxy that the operator has named.
    """
    try:
        address = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return ""
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    # Anyone on IPv6 has at least a /64.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def delete_old_allowances() -> None:
    """Deletes the rate-limit counts that have not been used for two hours."""
    Allowance.objects.filter(used_at__lt=timezone.now() - timedelta(seconds=2 * _WINDOW_SECONDS)).delete()


def _hash(key: str) -> str:
    return salted_hmac(_SALT, key, algorithm="sha256").hexdigest()
