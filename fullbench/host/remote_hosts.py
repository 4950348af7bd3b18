"""The remote hosts that users name: parsing their addresses, finding their proxy, and keeping private ones out."""

import ipaddress
import os
import re
import socket
import urllib.request
from urllib.parse import urlsplit

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal

# A host name or an IP address, and a port.
Address = tuple[str, int]

_KEY_VARIABLE_PREFIX = "FULLBENCH_KEY_"
_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"


def is_hostname(text: str) -> bool:
    """Returns whether the text is a lower-case host name. It must have a dot in it, unless it is `localhost`."""
    return len(text) <= 200 and bool(re.fullmatch(rf"localhost|{_DNS_LABEL}(\.{_DNS_LABEL})+", text))


def parse_base_url(typed: str) -> str:
    """Parses a typed http or https URL, and returns it with no slash at its end. A missing scheme means https.

    Refuses a URL that is malformed, or that has credentials, a query or a fragment.
    """
    url = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    try:
        parts = urlsplit(url)
        port = f":{parts.port}" if parts.port else ""
    except ValueError:
        raise Refusal(Code.BAD_ADDRESS, "That is not an address.") from None
    if "@" in parts.netloc:
        step = NextStep("Store it as a key for that host.", "fullbench key HOST")
        raise Refusal(Code.BAD_ADDRESS, "An address may not hold a password.", step)
    is_plain = re.fullmatch(r"[\w./~%+@:=-]*", parts.path, re.ASCII) and not (parts.query or parts.fragment)
    if parts.scheme not in ("http", "https") or not is_hostname(parts.hostname or "") or not is_plain:
        raise Refusal(Code.BAD_ADDRESS, "Give an address such as https://host.example/v1, with no query.")
    return f"{parts.scheme}://{parts.hostname}{port}{parts.path.rstrip('/')}"


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Parses `host` as an IP address. Returns None if it is anything else, such as a host name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def key_variable(host: str) -> str:
    """Returns the name of the environment variable that holds the API key for a host, derived from the host's name."""
    return _KEY_VARIABLE_PREFIX + host.upper().replace("-", "__").replace(".", "_")


def key_variables_set() -> list[str]:
    """Returns the names of the environment variables that currently hold an API key for a remote host."""
    return [name for name, value in os.environ.items() if name.startswith(_KEY_VARIABLE_PREFIX) and value.strip()]


def resolve(target: Address) -> list[Address]:
    """Looks up a (host, port) pair in DNS, and returns a list of (IP address, port), which is empty if that fails."""
    host, port = target
    try:
        results = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [(str(socket_address[0]), port) for *_, socket_address in results]


def is_public(address: str) -> bool:
    """Returns whether an IP address is a unicast address of the public internet."""
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_global and not ip.is_multicast


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def may_be_private(host: str, is_local: bool) -> bool:
    """Returns whether a workspace is allowed to reach this host even if the host has a private IP address.

    The local workspace (`is_local`) is the operator's, and may reach any host. Other workspaces may reach a private IP
    address only for the hosts in FULLBENCH_PRIVATE_HOSTS.
    """
    return is_local or host in settings.PRIVATE_HOSTS


def require_reachable(host: str, is_local: bool) -> None:
    """Refuses a host that resolves to a private IP address, unless `may_be_private` allows that host.

    This check only tells the person early. Each later connection is still checked separately.
    """
    if may_be_private(host, is_local):
        return
    if not all(is_public(address) for address, _ in resolve((host, 443))):
        step = "The operator can allow it with FULLBENCH_PRIVATE_HOSTS."
        raise Refusal(Code.PRIVATE_ADDRESS, f"{host} is at a private or loopback address.", step)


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
