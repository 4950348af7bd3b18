"""The HTTP client for the APIs of GitHub and GitLab, on their own hosts or on a company's."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx
from django.conf import settings

from fullbench.host import http
from mining import access
from mining.git import remotes
from mining.models import Source
from mining.source_settings import ForgeKind

_PUBLIC_FORGES = {
    "github.com": (ForgeKind.GITHUB, "https://api.github.com"),
    "gitlab.com": (ForgeKind.GITLAB, "https://gitlab.com/api/v4"),
}
_SELF_HOSTED_API_PATHS = {ForgeKind.GITHUB: "/api/v3", ForgeKind.GITLAB: "/api/v4"}
# GitHub asks for this long where it names no time.
_DEFAULT_WAIT_SECONDS = 60
_MAX_WAIT_SECONDS = 86400
_MAX_PAGES = 1000
# Version 2026-03-10 no longer gives a pull request's `merge_commit_sha`, by which its commit is found.
_GITHUB_VERSION = "2022-11-28"

# The errors that reading a response of an unexpected shape can raise.
MALFORMED_RESPONSE = (ValueError, LookupError, TypeError, AttributeError)


class ForgeError(Exception):
    """A forge could not be reached, or refused a request. After a rate limit, `wait` is the seconds until it ends."""

    def __init__(self, message: str, status: int = 0, wait: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait


@dataclass(frozen=True)
class ForgeClient:
    """A client for one project on a forge. Its requests raise ForgeError."""

    kind: ForgeKind
    project_url: str
    api_url: str
    token: str = field(repr=False)
    # What to call the token in a message.
    token_name: str
    is_private: bool = False
    # One more certificate authority to trust, as PEM.
    authority: str = ""

    @property
    def project_path(self) -> str:
        """The project's path on its host, such as `pallets/click`."""
        return self.project_url.split("/", 3)[3]

    def get(self, path: str) -> Any:
        """Fetches the JSON at `path` under this project's API URL, or returns None if it is missing or hidden."""
        response = self.request(self._url(path))
        return None if response is None else response.json()

    def paginate(self, path: str, request: Callable[[str], httpx.Response | None]) -> Iterator[Any]:
        """Yields every item of a paginated list in the forge's API, following the links from one response to the next.

        `request` fetches one URL. The caller passes a function that wraps `self.request` in its own retries.
        """
        url = self._url(path)
        for _ in range(_MAX_PAGES):
            response = request(url)
            if response is None:
                raise ForgeError(f"{self.api_url} does not show {self.project_path} to {self.token_name}.", 404)
            yield from response.json()
            next_url = response.links.get("next", {}).get("url")
            if not next_url:
                return
            # Only the link's query is taken, so that the token goes nowhere else.
            url = f"{url.partition('?')[0]}?{next_url.partition('?')[2]}"

    def request(self, url: str) -> httpx.Response | None:
        """Sends one GET request to the forge's API with this client's token, and returns the response.

        Returns None for status 404, 410 or 422, which mean that the thing is missing or hidden. Raises `ForgeError` for
        any other failure.
        """
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if self.kind == ForgeKind.GITHUB:
            headers["X-GitHub-Api-Version"] = _GITHUB_VERSION
        try:
            with http.create_client(
                self.api_url, seconds=20, follow_redirects=True, authority=self.authority
            ) as client:
                response = client.get(url, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = "'s certificate is not trusted" if "CERTIFICATE" in str(error) else " could not be reached"
            raise ForgeError(f"{self.api_url}{cause}.") from error
        if response.is_success:
            return response
        if response.status_code in (404, 410, 422):
            return None
        raise self._error_for(response)

    def _url(self, path: str) -> str:
        if self.kind == ForgeKind.GITHUB:
            return f"{self.api_url}/repos/{self.project_path}{path}"
        return f"{self.api_url}/projects/{quote(self.project_path, safe='')}{path}"

    def _error_for(self, response: httpx.Response) -> ForgeError:
        status = response.status_code
        wait = _rate_limit_wait(response)
        if wait is not None or (status == 403 and not self.token):
            advice = "" if self.token else f" Set {self.token_name} for a higher one."
            return ForgeError(f"The rate limit of {self.api_url} is used up.{advice}", status, wait)
        if status in (401, 403):
            return ForgeError(f"{self.api_url} rejected {self.token_name}.", status)
        return ForgeError(f"{self.api_url} answered {status}.", status)


def public_client(repository: str) -> ForgeClient | None:
    """Returns an API client with the operator's token for a repository on github.com or gitlab.com.

    Returns None for any other host. It also returns None for a repository that FULLBENCH_GIT_MIRRORS redirects, unless
    the operator has configured the URL of that forge's API.
    """
    kind, api_url = _public_forge(repository)
    if not kind or (remotes.is_redirected(repository) and not settings.FORGE_URLS[kind]):
        return None
    return ForgeClient(kind, repository, api_url, settings.FORGE_TOKENS[kind], f"FULLBENCH_{kind.upper()}_TOKEN")


def client_for_source(source: Source) -> ForgeClient | None:
    """Returns an API client for the forge that hosts a source's repository, or None if no forge can be used.

    A private source gets a client only if its workspace has stored a token for the forge's host.
    """
    if not source.is_private:
        return public_client(source.repository)
    source_settings = source.parsed_settings
    url = source_settings.forge.url or source.repository
    if url.startswith("/"):
        return None
    host = url.split("/")[2]
    kind, api_url = _public_forge(url)
    kind = kind or _self_hosted_kind(source_settings.forge.kind, host)
    if not kind:
        return None
    credentials = access.for_private_repository(source.workspace, url, source_settings)
    if not credentials.token:
        return None
    return ForgeClient(
        kind=kind,
        project_url=url,
        api_url=api_url or f"https://{host}{_SELF_HOSTED_API_PATHS[kind]}",
        token=credentials.token,
        token_name=f"the token for {host.partition(':')[0]}",
        is_private=True,
        authority=credentials.authority,
    )


def _public_forge(url: str) -> tuple[ForgeKind | None, str]:
    """Returns the forge's kind and API URL for a project on github.com or gitlab.com, or (None, "") otherwise."""
    host = url.removeprefix("https://").partition("/")[0]
    if host not in _PUBLIC_FORGES:
        return None, ""
    kind, default_api_url = _PUBLIC_FORGES[host]
    return kind, settings.FORGE_URLS[kind].rstrip("/") or default_api_url


def _self_hosted_kind(configured: str, host: str) -> ForgeKind | None:
    """Returns whether a self-hosted forge is GitHub or GitLab: as configured, or else as its host name suggests.

    Returns None if no kind is configured and the host name contains neither name.
    """
    return ForgeKind(configured) if configured else next((kind for kind in ForgeKind if kind in host), None)


def _rate_limit_wait(response: httpx.Response) -> float | None:
    """Returns the seconds until a forge's rate limit ends, or None if the response does not report a rate limit."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    with suppress(KeyError, ValueError):
        return max(1, int(headers["retry-after"]))
    for prefix in ("x-ratelimit", "ratelimit"):
        with suppress(KeyError, ValueError):
            if headers[f"{prefix}-remaining"] == "0":
                return min(max(1, int(headers[f"{prefix}-reset"]) - time.time() + 1), _MAX_WAIT_SECONDS)
    return _DEFAULT_WAIT_SECONDS if response.status_code == 429 or "rate limit" in response.text else None
