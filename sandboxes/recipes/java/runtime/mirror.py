"""A Maven repository on the sandbox's loopback, which fetches what a build asks for and records it as the lock.

Maven and Gradle download only through it. So they need no proxy settings, trust store or login of their own.
"""

import hashlib
import re
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

from sandboxes.recipes.java.runtime import downloads
from sandboxes.recipes.java.runtime.releases import EMPTY_JAR, OwnReleases

_CHECKSUMS = ("sha1", "md5", "sha256", "sha512")
# The build's index stands in for these.
_CENTRAL_HOSTS = ("repo.maven.apache.org", "repo1.maven.org")
# A snapshot's POM or main jar. One with a classifier, such as a jar of tests, does not match.
_SNAPSHOT = re.compile(r".+/(?P<artifact>[^/]+)/(?P<version>[^/]+-SNAPSHOT)/(?P=artifact)-(?P=version)\.(?:pom|jar)")


class Mirror:
    """The files that a build has asked for. A request's path is /ORIGIN/PATH.

    ORIGIN is the URL of the repository that the build names, in hexadecimal, or `-` if the tool cannot say.
    """

    def __init__(self, own_releases: OwnReleases, own_artifacts: Collection[str] = ()) -> None:
        # The repositories to ask, after the index, for a request with no origin.
        self.other_repositories: Sequence[str] = ()
        # By path: how `install` gets the same file again.
        self.locked: dict[str, dict[str, Any]] = {}
        # Snapshot repositories delete old versions. If this is set, the release stands in for a snapshot that is gone.
        self.replaces_snapshots = False
        # The build has asked for a snapshot of another project, and no repository had it.
        self.lacks_snapshot = False
        self._own_releases = own_releases
        self._own_artifacts = own_artifacts
        self._contents: dict[str, bytes] = {}
        self._absent: set[str] = set()

    def serve(self) -> str:
        """Starts to answer requests in the background, and returns the server's URL."""
        mirror = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                status, body = mirror.answer(unquote(self.path))
                self.send_response_only(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

            def do_HEAD(self) -> None:
                self.do_GET()

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    def answer(self, request_path: str) -> tuple[int, bytes]:
        """Returns the HTTP status and the body for a request."""
        origin, _, path = request_path.lstrip("/").partition("/")
        if {"", ".", ".."}.intersection(path.split("/")):
            return 404, b""
        stem, _, suffix = path.rpartition(".")
        if suffix in _CHECKSUMS and stem in self._contents:
            return 200, hashlib.new(suffix, self._contents[stem]).hexdigest().encode()
        try:
            others = self._repositories(origin)
            content = self._contents.get(path) or self._fetch(path, others)
            if content is None:
                content = self._fetch_release_of(path, others)
        except downloads.DownloadFailed as error:
            print(f"error: {error}", flush=True)
            return 424, b""
        return (404, b"") if content is None else (200, content)

    def _repositories(self, origin: str) -> list[str]:
        named = self.other_repositories if origin == "-" else [bytes.fromhex(origin).decode()]
        return [url for url in named if urlsplit(url).hostname not in _CENTRAL_HOSTS]

    def _fetch_release_of(self, path: str, others: Sequence[str]) -> bytes | None:
        """Returns the release that stands in for a missing file, or None if it is no snapshot that may be replaced."""
        snapshot = _SNAPSHOT.fullmatch(path)
        # The release of one of the project's own modules may hold the fix.
        if not snapshot or snapshot["artifact"] in self._own_artifacts:
            return None
        self.lacks_snapshot = True
        return self._fetch(path, others, path.replace("-SNAPSHOT", "")) if self.replaces_snapshots else None

    def _fetch(self, path: str, others: Sequence[str], release_path: str = "") -> bytes | None:
        """Returns a file from the index, or else from the first other repository that has it, and locks it.

        If `release_path` is given, that file is downloaded in its place.
        """
        for repository in ("", *others):
            url = downloads.artifact_url(repository or downloads.index_url(), release_path or path)
            if url in self._absent:
                continue
            try:
                content = downloads.download(url)
            except downloads.DownloadFailed as error:
                if not repository:
                    raise
                # Builds often name a repository that is gone, and that they do not need.
                print(error, flush=True)
                content = None
            if content is not None:
                return self._lock(path, content, repository, release_path)
            self._absent.add(url)
        return None

    def _lock(self, path: str, content: bytes, repository: str, release_path: str) -> bytes:
        *folders, name = path.split("/")
        if name == "maven-metadata.xml":
            # A list of versions changes with each release, so the lock holds the list itself.
            self.locked[path] = {"text": content.decode("latin-1")}
        elif name.endswith(".jar") and folders and self._own_releases.may_hold_fix(content, folders[-1]):
            content = EMPTY_JAR
            self.locked[path] = {"text": content.decode("latin-1")}
        else:
            self.locked[path] = {"sha256": hashlib.sha256(content).hexdigest()}
            if repository:
                self.locked[path]["repository"] = repository
            if release_path:
                self.locked[path]["release_path"] = release_path
        self._contents[path] = content
        return content
