"""Downloads files with the build's proxy, certificate authorities and logins. Runs in a sandbox."""

import base64
import http.client
import netrc
import os
import ssl
import time
import urllib.error
import urllib.request
from functools import cache
from urllib.parse import quote, urlsplit

_CENTRAL = "https://repo.maven.apache.org/maven2"
_ABSENT_STATUSES = (403, 404, 410)
_TRIES = 3
_TIMEOUT_SECONDS = 120


class DownloadFailed(Exception):
    """A server could not be asked for a file, or gave an error other than that it has no such file."""


def index_url() -> str:
    """Returns the URL of the build's Maven index. An exported task's build names none, and uses Maven Central."""
    return os.environ.get("FULLBENCH_MAVEN_URL", _CENTRAL)


def artifact_url(repository: str, path: str) -> str:
    """Returns the URL of a file in a Maven repository."""
    return f"{repository.rstrip('/')}/{quote(path)}"


def distribution_url(place: str) -> str:
    """Returns the URL of a build tool's archive, whose place is a URL already or else a path in the index."""
    return place if "://" in place else artifact_url(index_url(), place)


def download(url: str) -> bytes | None:
    """Returns the content at a URL, or None if the server has no such file. Raises DownloadFailed."""
    request = urllib.request.Request(url, headers={"User-Agent": "Fullbench"})
    host = urlsplit(url).hostname or ""
    if login := _login(host):
        request.add_unredirected_header("Authorization", login)
    problem = ""
    for attempt in range(_TRIES):
        time.sleep(attempt)
        try:
            with _opener().open(request, timeout=_TIMEOUT_SECONDS) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            if error.code in _ABSENT_STATUSES:
                return None
            problem = f"HTTP {error.code}"
            if error.code < 500 and error.code not in (408, 429):
                break
        except (OSError, http.client.HTTPException) as error:
            problem = str(error)
    raise DownloadFailed(f"{url.rpartition('/')[2]} could not be downloaded from {host}: {problem}")


def _login(host: str) -> str:
    """Returns the Authorization header for a host from the file that NETRC names, or an empty string."""
    entry = netrc.netrc(os.environ["NETRC"]).authenticators(host) if "NETRC" in os.environ else None
    return f"Basic {base64.b64encode(f'{entry[0]}:{entry[2]}'.encode()).decode()}" if entry else ""


@cache
def _opener() -> urllib.request.OpenerDirector:
    # The default context reads SSL_CERT_FILE, and the default handlers read the proxy variables.
    return urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl.create_default_context()))
