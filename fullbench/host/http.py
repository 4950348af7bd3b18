"""Outbound HTTP: clients that can be interrupted, downloads, and the certificate authorities that are trusted."""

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
    """A download that was answered with a status other than 200."""

    def __init__(self, url: str, response: httpx.Response) -> None:
        super().__init__(f"{url} answered {response.status_code} {response.reason_phrase}.")
        self.status = response.status_code


def create_client(
    url: str, *, seconds: float = 60, follow_redirects: bool = False, only_public: bool = False, authority: str = ""
) -> httpx.Client:
    """Returns an HTTP client for requests to `url`, whose waiting can be interrupted.

    With `only_public`, the client refuses to connect to a private IP address. The machine's proxy settings apply unless
    `only_public` is set or the URL is on loopback. `authority` is an extra certificate authority to trust, as PEM.

    `seconds` is the timeout of each read and write.
    """
    return _InterruptibleClient(
        verify=_tls_context(authority),
        transport=_PublicOnlyTransport(verify=_tls_context(authority)) if only_public else None,
        timeout=httpx.Timeout(seconds, connect=20),
        follow_redirects=follow_redirects,
        trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
        headers={"User-Agent": "fullbench"},
    )


def download(url: str) -> Iterator[bytes]:
    """Downloads a URL, following redirects, and yields the body in chunks of bytes.

    Raises `BadStatus` for a status other than 200, and `Fault` for any other failure. Credentials in the URL are sent
    as a header, so that no log message or error holds them.
    """
    authorization = url_credentials.authorization_header(url)
    headers = {"Authorization": authorization} if authorization else {}
    url = url_credentials.strip_credentials(url)
    try:
        with (
            create_client(url, follow_redirects=True) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if response.status_code != 200:
                raise BadStatus(url, response)
            yield from iter_chunks(response)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise Fault(f"{url} could not be fetched: {error}.") from error


def iter_chunks(response: httpx.Response) -> Iterator[bytes]:
    """Yields the body of a streamed response. Waiting for a silent server can be interrupted."""
    chunks = response.iter_bytes()
    while (chunk := interrupts.run_interruptibly(lambda: next(chunks, None))) is not None:
        yield chunk


def ca_bundle() -> str:
    """Returns the certificate authorities that this machine trusts, as PEM."""
    import certifi

    candidates = (ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt", certifi.where())
    path = next(path for path in candidates if path and os.path.isfile(path))
    return Path(path).read_text(encoding="utf-8", errors="replace")


def ca_bundle_file(extra_pem: str = "") -> Path:
    """Returns the path of a PEM file that holds this machine's trusted certificate authorities and `extra_pem`.

    The file is alone in its folder, which is a cache entry.
    """
    bundle = f"{ca_bundle()}\n{extra_pem}"

    def write(folder: Path) -> None:
        (folder / CA_BUNDLE_NAME).write_text(bundle)

    return caches.get_or_build("authorities", digest_of(bundle)[:32], write) / CA_BUNDLE_NAME


@lru_cache(maxsize=16)
def _tls_context(authority: str) -> ssl.SSLContext:
    # Loading the authorities takes tens of milliseconds, which is too long to repeat for each attempt.
    context = httpx.create_ssl_context()
    if authority:
        context.load_verify_locations(cadata=authority)
    return context


class _PublicOnlyTransport(httpx.HTTPTransport):
    """An HTTP transport that checks that a host's IP address is public, and connects to that same IP address.

    The host is not looked up again, since a second DNS look-up could give a private IP address.
    """

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.host
        public = [address for address, _ in remote_hosts.resolve((host, 0)) if remote_hosts.is_public(address)]
        if not public:
            raise httpx.ConnectError(f"{host} has no public address.")
        ipv4_first = sorted(public, key=lambda address: (":" in address, address))
        pinned = copy.copy(request)
        pinned.url = request.url.copy_with(host=ipv4_first[0])
        pinned.extensions = {**request.extensions, "sni_hostname": host}
        return super().handle_request(pinned)


class _InterruptibleClient(httpx.Client):
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        return interrupts.run_interruptibly(partial(super().send, request, **options))
