"""A client of the Git LFS batch API, which asks a server where its objects are and downloads them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from fullbench.errors import Fault
from fullbench.host import http, remote_hosts
from mining.access import Access
from mining.git import remotes
from mining.git.lfs_pointers import Pointer
from mining.git.linked_hosts import Unavailable

# GitHub takes no more in one request.
BATCH_SIZE = 100

_MEDIA_TYPE = "application/vnd.git-lfs+json"
_MAX_ANSWER_BYTES = 8 * 2**20
_MAX_REDIRECTS = 5
# These say that the server has no LFS, or that the repository's quota is spent.
_LASTING_SERVER_ERRORS = (501, 509)


class Download(BaseModel):
    """Where to download one object, and the headers to send."""

    href: str
    header: dict[str, str] | None = None


class _Actions(BaseModel):
    download: Download | None = None


class _Object(BaseModel):
    oid: str
    # An object that the server lacks has an error, and no actions.
    actions: _Actions | None = None


class _Answer(BaseModel):
    objects: list[_Object]


@dataclass(frozen=True)
class LfsServer:
    """The LFS server at a URL such as https://HOST/OWNER/NAME.git/info/lfs.

    Its methods raise Unavailable for a lasting failure, and Fault for one that may pass.
    """

    url: str
    access: Access
    # The server may send us to a private address on another host.
    is_local: bool

    def find_downloads(self, pointers: Sequence[Pointer]) -> dict[str, Download]:
        """Returns where each object can be downloaded, by its id. Objects that the server lacks are left out."""
        request = {
            "operation": "download",
            "transfers": ["basic"],
            "objects": [pointer._asdict() for pointer in pointers],
        }
        headers = {"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE}
        body = b"".join(self._read("POST", f"{self.url}/objects/batch", headers, _MAX_ANSWER_BYTES, request))
        try:
            objects = _Answer.model_validate_json(body).objects
        except ValidationError:
            raise Unavailable("The LFS server's answer could not be read.") from None
        return {each.oid: each.actions.download for each in objects if each.actions and each.actions.download}

    def download(self, download: Download, size: int) -> Iterator[bytes]:
        """Yields an object's content in chunks, and stops with Unavailable if it is longer than `size`."""
        return self._read("GET", download.href, download.header or {}, size)

    def _read(self, method: str, url: str, headers: Mapping[str, str], limit: int, json: Any = None) -> Iterator[bytes]:
        try:
            with self._open(method, httpx.URL(url), headers, json) as response:
                for chunk in http.iter_chunks(response):
                    limit -= len(chunk)
                    if limit < 0:
                        raise Unavailable("The LFS server sent more than was asked for.")
                    yield chunk
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
            raise Unavailable("The LFS server gave an address or a header that cannot be used.") from None
        except httpx.HTTPError as error:
            raise Fault(f"The LFS server at {httpx.URL(self.url).host} could not be read: {error}") from error

    @contextmanager
    def _open(self, method: str, first: httpx.URL, headers: Mapping[str, str], json: Any) -> Iterator[httpx.Response]:
        """Yields a successful response. Redirects are followed here, so that each host is checked as the first is."""
        url = first
        for _ in range(_MAX_REDIRECTS + 1):
            is_own_server = _origin(url) == _origin(httpx.URL(self.url))
            sent = httpx.Headers(headers if _origin(url) == _origin(first) else {})
            if is_own_server and self.access.token and url.scheme == "https":
                sent.setdefault("Authorization", remotes.authorization(self.url, self.access.token))
            only_public = not is_own_server and not remote_hosts.may_be_private(url.host, self.is_local)
            if only_public and not all(remote_hosts.is_public(ip) for ip, _ in remote_hosts.resolve((url.host, 0))):
                raise Unavailable(f"The LFS server points at {url.host}, which is at a private or loopback address.")
            with (
                http.create_client(str(url), only_public=only_public, authority=self.access.authority) as client,
                client.stream(method, url, headers=sent, json=json) as response,
            ):
                if not response.has_redirect_location:
                    _require_success(response)
                    yield response
                    return
                url = url.join(response.headers["location"])
        raise Unavailable("The LFS server redirects too often.")


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _require_success(response: httpx.Response) -> None:
    status = response.status_code
    if status == 200:
        return
    message = f"The LFS server at {response.url.host} answered {status}."
    may_pass = status in (408, 429) or (status >= 500 and status not in _LASTING_SERVER_ERRORS)
    raise Fault(message) if may_pass else Unavailable(message)
