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

_HOUR = 3600


class RateLimited(Refusal):
    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(Code.TOO_MANY, message, f"Try again in {format_count(math.ceil(seconds / 60), 'minute')}.")
        self.seconds = seconds


def consume_or_delay(key: str, most: int) -> int:
    """Uses one of `most` in any hour, and gives 0; or gives the seconds until one is free."""
    with transaction.atomic():
        allowance, _ = Allowance.objects.select_for_update().get_or_create(key=_hashed(key))
        now = timezone.now().timestamp()
        uses = [at for at in allowance.uses if at > now - _HOUR]
        if len(uses) >= most:
            return math.ceil(float(uses[-most]) + _HOUR - now)
        allowance.uses = [*uses, now]
        allowance.save()
    return 0


def reset(key: str) -> None:
    """Gives the whole allowance back."""
    Allowance.objects.filter(key=_hashed(key)).delete()


def consume(what: str, network: str, most: int) -> None:
    if seconds := consume_or_delay(f"{what} {network}", most):
        raise RateLimited(f"Only {most} {what} an hour can come from one network address.", seconds)


def client_network(request: HttpRequest) -> str:
    """No header is read here: the server takes a forwarded address only from a proxy that the operator has named."""
    try:
        address = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return ""
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    # Anyone on IPv6 has at least this many addresses.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def forget_old() -> None:
    Allowance.objects.filter(used_at__lt=timezone.now() - timedelta(seconds=2 * _HOUR)).delete()


def _hashed(key: str) -> str:
    return salted_hmac(__name__, key, algorithm="sha256").hexdigest()
