"""Hosts that a user names: their names, their keys, and whether the operator's machines may reach them."""

import ipaddress
import os
import re
import socket
import urllib.request
from urllib.parse import urlsplit

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal

Address = tuple[str, int]
KEY_PREFIX = "FULLBENCH_KEY_"
_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"


def is_hostname(text: str) -> bool:
    """In lower case, and with a dot in it unless it is localhost."""
    return len(text) <= 200 and bool(re.fullmatch(rf"localhost|{_LABEL}(\.{_LABEL})+", text))


def parse_base_url(typed: str) -> str:
    """An http or https address with no login or query, and no slash at its end."""
    text = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    try:
        parts = urlsplit(text)
        port = f":{parts.port}" if parts.port else ""
    except ValueError:
        raise Refusal(Code.BAD_ADDRESS, "That is not an address.") from None
    if "@" in parts.netloc:
        raise Refusal(
            Code.BAD_ADDRESS,
            "An address may not hold a password.",
            NextStep("Store it as a key for that host.", "fullbench key HOST"),
        )
    is_plain = re.fullmatch(r"[\w./~%+@:=-]*", parts.path, re.ASCII) and not (parts.query or parts.fragment)
    if parts.scheme not in ("http", "https") or not is_hostname(parts.hostname or "") or not is_plain:
        raise Refusal(Code.BAD_ADDRESS, "Give an address such as https://host.example/v1, with no query.")
    return f"{parts.scheme}://{parts.hostname}{port}{parts.path.rstrip('/')}"


def key_variable(host: str) -> str:
    """No two hosts share one."""
    return KEY_PREFIX + host.upper().replace("-", "__").replace(".", "_")


def key_variables_set() -> list[str]:
    return [name for name, value in os.environ.items() if name.startswith(KEY_PREFIX) and value.strip()]


def resolve(target: Address) -> list[Address]:
    try:
        return [(str(found[4][0]), target[1]) for found in socket.getaddrinfo(*target, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_global and not ip.is_multicast


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Returns the IP address that a host is written as, or None if it is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def proxy_variables() -> dict[str, str]:
    """Returns this machine's proxy settings under their lower-case names, which are all that apt and git read."""
    return {f"{scheme}_proxy": value for scheme, value in urllib.request.getproxies_environment().items()}


def proxy_for(scheme: str, host_and_port: str) -> str:
    """Returns the URL of the proxy that this machine's variables name for a host, or "" if it is reached directly."""
    proxies = urllib.request.getproxies_environment()
    if urllib.request.proxy_bypass_environment(host_and_port, proxies):  # type: ignore[attr-defined]
        return ""
    url = proxies.get(scheme) or proxies.get("all", "")
    return f"http://{url}" if url and "://" not in url else url


def may_be_private(host: str, is_local: bool) -> bool:
    """The person at the command line is the operator."""
    return is_local or host in settings.PRIVATE_HOSTS


def require_reachable(host: str, is_local: bool) -> None:
    """This only tells a person early. Each connection is checked again, by the address that it goes to."""
    if not may_be_private(host, is_local) and not all(is_public(address) for address, _ in resolve((host, 443))):
        step = "The operator can allow it with FULLBENCH_PRIVATE_HOSTS."
        raise Refusal(Code.PRIVATE_ADDRESS, f"{host} is at a private or loopback address.", step)
