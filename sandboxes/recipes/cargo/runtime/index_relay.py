"""Serves the crate index to Cargo on a sandbox's loopback, optionally as it was on some date.

Cargo cannot resolve as of a date, and cannot read a login from a netrc file. With this relay in between it needs to do
neither, and never learns the index's URL.
"""

from __future__ import annotations

import base64
import json
import netrc
import os
import re
import ssl
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlsplit

_DEFAULT_INDEX = "https://index.crates.io"
_TIMEOUT_SECONDS = 120


class ReleaseFilter(NamedTuple):
    """The rules for which releases Cargo may choose from."""

    # The latest time of publication, as ISO 8601 in UTC.
    before: str
    # The releases that a Cargo.lock names, as "NAME VERSION". They are always offered.
    locked: frozenset[str]
    # The version of each of the project's own packages, by name.
    own_versions: dict[str, str]
    # A strict filter has the compiler's version. Without it, releases that need a newer one or are yanked are offered.
    rust_version: str = ""

    def apply(self, index_file: bytes) -> bytes:
        """Returns a crate's index file, which has a line of JSON for each release, with only the offered releases."""
        releases = [json.loads(line) for line in index_file.splitlines() if line.strip()]
        changes = {} if self.rust_version else {"yanked": False}
        return "".join(
            f"{json.dumps({**release, **changes})}\n" for release in releases if self._offers(release)
        ).encode()

    def _offers(self, release: dict[str, Any]) -> bool:
        if f"{release['name']} {release['vers']}" in self.locked:
            return True
        if self.rust_version and _numbers(release.get("rust_version") or "0") > _numbers(self.rust_version):
            return False
        if release.get("pubtime"):
            return bool(release["pubtime"][:19] <= self.before[:19])
        # This index gives no dates, so only its version shows that a release of the project is older than the fix.
        own_version = self.own_versions.get(release["name"])
        return own_version is None or _numbers(release["vers"]) < _numbers(own_version)


class Relay(ThreadingHTTPServer):
    """A sparse index that passes on the files and the crates of the index in FULLBENCH_CARGO_URL."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.release_filter: ReleaseFilter | None = None
        self._index = re.sub(r"^sparse\+", "", os.environ.get("FULLBENCH_CARGO_URL") or _DEFAULT_INDEX).rstrip("/")
        self._index_files: dict[str, bytes] = {}
        # Loading the certificate authorities takes longer than most requests.
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl.create_default_context()))

    def answer(self, path: str) -> bytes:
        """Returns the body for one of Cargo's requests. Raises HTTPError if the index does."""
        if path == "/config.json":
            return json.dumps({"dl": f"{self.url}/download/{{crate}}/{{version}}/{{sha256-checksum}}"}).encode()
        if path.startswith("/download/"):
            template = json.loads(self._index_file("/config.json"))["dl"]
            return self._get(download_url(template, *path.split("/")[2:]))
        content = self._index_file(path)
        return self.release_filter.apply(content) if self.release_filter else content

    def _index_file(self, path: str) -> bytes:
        if path not in self._index_files:
            self._index_files[path] = self._get(self._index + path)
        return self._index_files[path]

    def _get(self, url: str) -> bytes:
        request = urllib.request.Request(url, headers={"User-Agent": "cargo (through Fullbench)"})
        if login := _authorization(urlsplit(url).hostname or ""):
            request.add_unredirected_header("Authorization", login)
        with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            return bytes(response.read())


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_GET(self) -> None:
        try:
            status, body = 200, self.server.answer(self.path)
        except HTTPError as error:
            status, body = error.code, f"The package index answered {error.code} for {self.path}".encode()
        except (OSError, HTTPException) as error:
            status, body = 502, f"Bad Gateway: {error}".encode()
        except (ValueError, LookupError, TypeError):
            status, body = 400, f"The package index's answer for {self.path} is not that of a sparse index".encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        """Logs nothing, since Cargo reports each request that fails."""


@contextmanager
def serve_relay() -> Iterator[Relay]:
    """Serves a relay for the length of a `with` block, and yields it."""
    with Relay() as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()


def download_url(template: str, crate: str, version: str, checksum: str) -> str:
    """Returns a crate's URL, given the `dl` setting of its index's config.json."""
    prefix = {1: "1", 2: "2", 3: f"3/{crate[0]}"}.get(len(crate), f"{crate[:2]}/{crate[2:4]}")
    markers = {
        "{crate}": crate,
        "{version}": version,
        "{prefix}": prefix,
        "{lowerprefix}": prefix.lower(),
        "{sha256-checksum}": checksum,
    }
    if not any(marker in template for marker in markers):
        return f"{template.rstrip('/')}/{crate}/{version}/download"
    for marker, value in markers.items():
        template = template.replace(marker, value)
    return template


def _authorization(host: str) -> str:
    """Returns the Authorization header for a host from the file in NETRC, or an empty string."""
    login = netrc.netrc(os.environ["NETRC"]).authenticators(host) if "NETRC" in os.environ else None
    if not login:
        return ""
    user, _, password = login
    # A registry expects a token just as Cargo would send it, with no scheme before it.
    return password if user == "__token__" else f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, [*re.findall(r"\d+", version), "0", "0", "0"][:3]))
