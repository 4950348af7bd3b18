"""Connects to a host on a sandbox's behalf: directly, or through the proxy in HTTP_PROXY or HTTPS_PROXY."""

import re
import selectors
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from http.client import HTTPException, HTTPResponse
from urllib.parse import urlsplit

from fullbench.host import http, remote_hosts
from fullbench.host.remote_hosts import Address
from fullbench.util import url_credentials

IDLE_TIMEOUT_SECONDS = 300
_CONNECT_TIMEOUT_SECONDS = 30
# Names with one label, and the endings that are set aside or commonly used for private networks.
_PRIVATE_NAME = re.compile(r"[^.]*|.*\.(localhost|localdomain|local|internal|intranet|lan|corp|home|arpa|svc)")


class UnknownHost(ConnectionError):
    """A host's name does not resolve to any address."""


@dataclass(frozen=True)
class Origin:
    """The scheme, host and port of a URL."""

    scheme: str
    host: str
    port: int

    @classmethod
    def from_url(cls, url: str) -> "Origin":
        """Returns the origin of a URL. Raises ValueError if it has none."""
        parts = urlsplit(url_credentials.strip_credentials(url))
        if not parts.hostname or not re.fullmatch(r"[\w.:-]+", parts.hostname, re.ASCII):
            raise ValueError("The URL has no host.")
        return cls(parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80))

    @property
    def address(self) -> Address:
        return self.host, self.port

    @property
    def host_header(self) -> str:
        return str(self).removesuffix(":443" if self.scheme == "https" else ":80")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Connection:
    """An open socket that leads to an origin, or to this machine's own proxy."""

    socket: socket.socket
    # Set if the socket leads to this machine's proxy, which wants each request to name its whole URL.
    proxy_url: str = ""


def connect(
    origin: Origin, addresses: Sequence[Address], may_be_private: Callable[[Address], bool], *, is_tunnel: bool
) -> Connection:
    """Connects to the origin, directly or through this machine's own proxy. `addresses` are its resolved IP addresses.

    Raises PermissionError if the origin is on a private network and `may_be_private` does not allow that, and
    ConnectionError if the origin cannot be reached.
    """
    usable = [address for address in addresses if may_be_private(address) or remote_hosts.is_public(address[0])]
    if addresses and not usable:
        raise PermissionError
    proxy_url = remote_hosts.proxy_for(origin.scheme, str(origin))
    if not proxy_url or any(remote_hosts.is_loopback(address) for address, _ in usable):
        return Connection(_connect_directly(usable))
    # The proxy chooses the address, so every one must be allowed.
    if len(usable) < len(addresses):
        raise PermissionError
    # Behind a proxy, public names often have no address on this machine.
    if not addresses and _PRIVATE_NAME.fullmatch(origin.host.rstrip(".")) and not may_be_private(origin.address):
        raise PermissionError
    try:
        to_proxy = _connect_to_proxy(Origin.from_url(proxy_url))
        if not is_tunnel:
            return Connection(to_proxy, proxy_url)
        return Connection(_open_tunnel(to_proxy, origin, proxy_url))
    except PermissionError:
        raise
    except (OSError, ValueError, HTTPException) as error:
        raise ConnectionError(f"The proxy {url_credentials.strip_credentials(proxy_url)} failed: {error}") from error


def start_tls(connected: socket.socket, host: str, authority: str = "") -> ssl.SSLSocket:
    """Starts TLS as a client on a connected socket, verifies `host`, and returns the encrypted socket.

    It trusts this machine's certificate authorities, and any further authority given as PEM in `authority`.
    """
    return _client_context(authority).wrap_socket(connected, server_hostname=host)


@lru_cache(maxsize=16)
def _client_context(authority: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=f"{http.ca_bundle()}\n{authority}".encode("ascii", "ignore").decode())
    return context


def relay(first: socket.socket, second: socket.socket) -> None:
    """Copies bytes both ways between two sockets, until one closes or both have been idle for too long."""
    with selectors.DefaultSelector() as selector:
        for ends in ((first, second), (second, first)):
            selector.register(ends[0], selectors.EVENT_READ, ends)
        while ready := selector.select(IDLE_TIMEOUT_SECONDS):
            for key, _ in ready:
                source, sink = key.data
                if not (chunk := source.recv(2**18)):
                    return
                sink.sendall(chunk)


def _connect_directly(addresses: Sequence[Address]) -> socket.socket:
    """Returns a socket connected to the first of these IP addresses that accepts a connection.

    The host's name is not looked up again, since that could give an IP address that the caller has not checked.
    """
    if not addresses:
        raise UnknownHost("Its name has no address.")
    for address in addresses:
        with suppress(OSError):
            connected = socket.create_connection(address, timeout=_CONNECT_TIMEOUT_SECONDS)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connected
    raise ConnectionError("It takes no connection.")


def _connect_to_proxy(proxy: Origin) -> socket.socket:
    if proxy.scheme not in ("http", "https"):
        raise ValueError("only http:// and https:// proxies are supported.")
    connected = socket.create_connection(proxy.address, timeout=_CONNECT_TIMEOUT_SECONDS)
    return start_tls(connected, proxy.host) if proxy.scheme == "https" else connected


def _open_tunnel(to_proxy: socket.socket, origin: Origin, proxy_url: str) -> socket.socket:
    lines = [f"CONNECT {origin} HTTP/1.1", f"Host: {origin}"]
    if login := url_credentials.authorization_header(proxy_url):
        lines.append(f"Proxy-Authorization: {login}")
    to_proxy.sendall("\r\n".join([*lines, "", ""]).encode())
    with HTTPResponse(to_proxy, method="CONNECT") as response:
        response.begin()
    if response.status != 200:
        to_proxy.close()
        if response.status == 403:
            raise PermissionError
        raise ConnectionError(f"it answered {response.status}.")
    return _as_plain_socket(to_proxy) if proxy_url.startswith("https:") else to_proxy


def _as_plain_socket(encrypted: socket.socket) -> socket.socket:
    """Returns a socket that leads into a TLS connection, since Python cannot start TLS on a TLS socket."""
    near, far = socket.socketpair()

    def pump() -> None:
        with far, encrypted, suppress(OSError):
            relay(far, encrypted)

    threading.Thread(target=pump, daemon=True).start()
    return near
