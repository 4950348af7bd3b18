"""Asking GitHub or GitLab, on their own hosts or on a company's."""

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

_HOSTS = {"github.com": ("github", "https://api.github.com"), "gitlab.com": ("gitlab", "https://gitlab.com/api/v4")}
_OWN_HOSTS = {"github": "/api/v3", "gitlab": "/api/v4"}
# GitHub asks for this long where it names no time.
_USUAL_WAIT = 60
_MOST_PAGES = 1000
# Version 2026-03-10 no longer gives a pull request's `merge_commit_sha`, by which its commit is found.
_GITHUB_VERSION = "2022-11-28"


class ForgeError(Exception):
    """`wait` is in seconds, and is given when a rate limit is the cause."""

    def __init__(self, why: str, status: int = 0, wait: float | None = None) -> None:
        super().__init__(why)
        self.status, self.wait = status, wait


@dataclass(frozen=True)
class ForgeClient:
    kind: str
    url: str
    api: str
    token: str = field(repr=False)
    # What to call the token in a message.
    token_name: str
    is_private: bool = False
    authority: str = ""

    @property
    def path(self) -> str:
        return self.url.split("/", 3)[3]

    @property
    def base(self) -> str:
        return (
            f"{self.api}/repos/{self.path}"
            if self.kind == "github"
            else f"{self.api}/projects/{quote(self.path, safe='')}"
        )

    def get(self, path: str) -> Any:
        """None for what is not there, or not to be seen."""
        response = self.ask(self.base + path)
        return None if response is None else response.json()

    def ask(self, url: str) -> httpx.Response | None:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if self.kind == "github":
            headers["X-GitHub-Api-Version"] = _GITHUB_VERSION
        try:
            with http.create_client(self.api, seconds=20, follow_redirects=True, authority=self.authority) as client:
                response = client.get(url, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = "'s certificate is not trusted" if "CERTIFICATE" in str(error) else " could not be reached"
            raise ForgeError(f"{self.api}{cause}.") from error
        status = response.status_code
        if response.is_success or status in (404, 410, 422):
            return response if response.is_success else None
        if (wait := _wait(response)) is not None or (status == 403 and not self.token):
            more = "" if self.token else f" Set {self.token_name} for a higher one."
            raise ForgeError(f"The rate limit of {self.api} is used up.{more}", status, wait)
        raise ForgeError(
            f"{self.api} {f'rejected {self.token_name}' if status in (401, 403) else f'answered {status}'}.", status
        )

    def pages(self, path: str, ask: Callable[[str], httpx.Response | None]) -> Iterator[Any]:
        """The items of a list, by its Link headers. `ask` is `self.ask`, with the caller's own patience."""
        url = self.base + path
        for _ in range(_MOST_PAGES):
            if (response := ask(url)) is None:
                raise ForgeError(f"{self.api} does not show {self.path} to {self.token_name}.", 404)
            yield from response.json()
            if not (following := response.links.get("next", {}).get("url")):
                return
            # Only its query is taken, so that the token goes nowhere else.
            url = f"{url.partition('?')[0]}?{following.partition('?')[2]}"


def public_client(repository: str) -> ForgeClient | None:
    """None for another host, or for one read through a mirror, unless the operator has named its API."""
    kind, api = _known(repository)
    if not kind or (remotes.is_mirrored(repository) and not settings.FORGE_URLS[kind]):
        return None
    return ForgeClient(kind, repository, api, settings.FORGE_TOKENS[kind], f"FULLBENCH_{kind.upper()}_TOKEN")


def client_for_source(source: Source) -> ForgeClient | None:
    """A private one is asked only with its workspace's token."""
    if not source.is_private:
        return public_client(source.repository)
    forge = source.parsed_settings.forge
    if (url := forge.url or source.repository).startswith("/"):
        return None
    host, (kind, api) = url.split("/")[2], _known(url)
    kind = kind or forge.kind or next((each for each in _OWN_HOSTS if each in host), "")
    if not kind or not (given := access.for_private_repository(source.workspace, url, source.parsed_settings)).token:
        return None
    api = api or f"https://{host}{_OWN_HOSTS[kind]}"
    return ForgeClient(kind, url, api, given.token, f"the token for {host.partition(':')[0]}", True, given.authority)


def _known(url: str) -> tuple[str, str]:
    kind, api = _HOSTS.get(url.removeprefix("https://").partition("/")[0], ("", ""))
    return kind, kind and (settings.FORGE_URLS[kind].rstrip("/") or api)


def _wait(response: httpx.Response) -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        return max(1, int(headers["retry-after"]))
    for prefix in ("x-ratelimit", "ratelimit"):
        with suppress(KeyError, ValueError):
            if headers[f"{prefix}-remaining"] == "0":
                return min(max(1, int(headers[f"{prefix}-reset"]) - time.time() + 1), 86400)
    return _USUAL_WAIT if response.status_code == 429 or "rate limit" in response.text else None
