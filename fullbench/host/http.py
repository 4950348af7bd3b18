"""The one door for outbound HTTP."""

import copy
import os
import ssl
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from fullbench.errors import Fault
from fullbench.host import caches, remote_hosts
from fullbench.util import interrupts, url_credentials
from fullbench.util.values import digest_of

CA_BUNDLE_NAME = "authorities.pem"


class BadStatus(Fault):
    def __init__(self, url: str, response: httpx.Response) -> None:
        super().__init__(f"{url} answered {response.status_code} {response.reason_phrase}.")
        self.status = response.status_code


@lru_cache(maxsize=16)
def _tls(authority: str) -> ssl.SSLContext:
    # Loading the authorities takes tens of milliseconds, too long to repeat for each attempt.
    context = httpx.create_ssl_context()
    if authority:
        context.load_verify_locations(cadata=authority)
    return context


def ca_bundle() -> str:
    """The certificate authorities that this machine trusts, as PEM."""
    import certifi

    places = (ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt", certifi.where())
    bundle = next(place for place in places if place and os.path.isfile(place))
    return Path(bundle).read_text(encoding="utf-8", errors="replace")


def ca_bundle_file(more: str = "") -> Path:
    """In a folder of its own."""
    bundle = f"{ca_bundle()}\n{more}"
    folder = caches.get_or_build(
        "authorities", digest_of(bundle)[:32], lambda new: (new / CA_BUNDLE_NAME).write_text(bundle)
    )
    return folder / CA_BUNDLE_NAME


class _OnlyPublic(httpx.HTTPTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """It connects to the address that it checked, since a second look-up could give another."""
        name = request.url.host
        usable = sorted(
            (":" in address, address)
            for address, _ in remote_hosts.resolve((name, 0))
            if remote_hosts.is_public(address)
        )
        if not usable:
            raise httpx.ConnectError(f"{name} has no public address.")
        pinned = copy.copy(request)
        pinned.url = request.url.copy_with(host=usable[0][1])
        pinned.extensions = {**request.extensions, "sni_hostname": name}
        return super().handle_request(pinned)


class _Interruptible(httpx.Client):
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        return interrupts.run_interruptibly(partial(super().send, request, **options))


def create_client(
    url: str, *, seconds: float = 60, follow_redirects: bool = False, only_public: bool = False, authority: str = ""
) -> httpx.Client:
    """A client for that address. The host's proxy settings apply, except on loopback and with `only_public`."""
    return _Interruptible(
        verify=_tls(authority),
        transport=_OnlyPublic(verify=_tls(authority)) if only_public else None,
        timeout=httpx.Timeout(seconds, connect=20),
        follow_redirects=follow_redirects,
        trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
        headers={"User-Agent": "fullbench"},
    )


def iter_chunks(response: httpx.Response) -> Iterator[bytes]:
    """The body of a streamed response. Work can be interrupted while the server is silent."""
    body = response.iter_bytes()
    while (chunk := interrupts.run_interruptibly(lambda: next(body, None))) is not None:
        yield chunk


def download(url: str) -> Iterator[bytes]:
    """Yields the body. A login in the URL is sent as a header, so that no log or error holds it."""
    headers = {"Authorization": login} if (login := url_credentials.authorization_header(url)) else {}
    url = url_credentials.strip_credentials(url)
    try:
        with (
            create_client(url, follow_redirects=True) as session,
            session.stream("GET", url, headers=headers) as response,
        ):
            if response.status_code != 200:
                raise BadStatus(url, response)
            yield from iter_chunks(response)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise Fault(f"{url} could not be fetched: {error}.") from error
