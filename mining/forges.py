"""What GitHub or GitLab says of a public commit: the pull request that brought it, and the issue that it closes."""

import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
from django.conf import settings

from fullbench import http
from mining import history, mirrors

_CLOSES = r"(?i)\b(?:fix(?:e[sd]|ing)?|clos(?:e[sd]?|ing)|resolv(?:e[sd]?|ing)):?\s+(?:issue\s+)?"
_COMMENT = re.compile(r"(?s)<!--.*?-->")
_REST_SECONDS = 60
# By address: until when not to ask, and why. A forge may ban a client that keeps asking past its limit.
_resting: dict[str, tuple[float, str]] = {}


@dataclass(frozen=True)
class _Forge:
    name: str
    api: str
    # Paths in the API, and the names of fields.
    pulls: str
    issue: str
    number: str
    body: str


_FORGES = {
    "github.com": _Forge(
        "github",
        "https://api.github.com",
        "/repos/{path}/commits/{sha}/pulls",
        "/repos/{path}/issues/{number}",
        "number",
        "body",
    ),
    "gitlab.com": _Forge(
        "gitlab",
        "https://gitlab.com/api/v4",
        "/projects/{id}/repository/commits/{sha}/merge_requests",
        "/projects/{id}/issues/{number}",
        "iid",
        "description",
    ),
}


@dataclass(frozen=True)
class Linked:
    """Each text is a title and a body, without names and addresses."""

    pull_number: int | None = None
    pull: str = ""
    issue: str = ""
    # Why the forge could not be asked, if it could not.
    problem: str = ""


class _Unanswered(Exception):
    pass


def linked(repository: str, sha: str, message: str) -> Linked:
    """Nothing for another host, or for one read through a mirror, unless the operator has named its API."""
    host, _, path = repository.removeprefix("https://").partition("/")
    forge = _FORGES.get(host)
    if not forge or (mirrors.is_mirrored(repository) and not settings.FORGE_URLS[forge.name]):
        return Linked()
    names, number, pull = {"path": path, "id": quote(path, safe=""), "sha": sha}, None, ""
    try:
        merged = [each for each in _get(forge, forge.pulls.format(**names)) or () if _is_merged(each)]
        for each in merged[:1]:
            number, pull = int(each[forge.number]), _text(forge, each)
            # An earlier commit of a pull request does only a part of what its issue asks.
            message += f"\n{pull}" if sha in _last_commits(each) else ""
        own = rf"(?:(?:{re.escape(path)})?#|{re.escape(repository)}(?:/-)?/issues/)"
        closed = re.search(rf"{_CLOSES}{own}(\d{{1,9}})\b", message)
        issue = closed and _get(forge, forge.issue.format(**names, number=closed[1]))
        # To GitHub a pull request is an issue too.
        return Linked(number, pull, _text(forge, issue) if issue and "pull_request" not in issue else "")
    except _Unanswered as error:
        return Linked(number, pull, problem=str(error))
    except (ValueError, LookupError, TypeError, AttributeError):
        return Linked(problem=f"The answer of {host} could not be read.")


def _get(forge: _Forge, path: str) -> Any:
    """None for what is not there, or not public."""
    api, token = settings.FORGE_URLS[forge.name].rstrip("/") or forge.api, settings.FORGE_TOKENS[forge.name]
    until, why = _resting.get(api, (0, ""))
    if time.monotonic() < until:
        raise _Unanswered(why)
    variable = f"FULLBENCH_{forge.name.upper()}_TOKEN"
    try:
        with http.client(api, seconds=20, follow_redirects=True) as client:
            response = client.get(api + path, headers={"Authorization": f"Bearer {token}"} if token else {})
    except (httpx.HTTPError, httpx.InvalidURL):
        why = f"{api} could not be reached."
    else:
        if response.status_code in (404, 410, 422):
            return None
        if response.is_success:
            found = response.json()
            # A token may see more than the public can, and a spec is public.
            return None if isinstance(found, dict) and found.get("confidential") else found
        why = f"{api} answered {response.status_code}."
        if response.status_code == 401:
            why = f"{api} rejected {variable}."
        elif response.status_code in (403, 429):
            why = f"The rate limit of {api} is used up." + ("" if token else f" Set {variable} for a higher one.")
    _resting[api] = (time.monotonic() + _REST_SECONDS, why)
    raise _Unanswered(why)


def _is_merged(pull: dict[str, Any]) -> bool:
    return bool(pull.get("merged_at")) or pull.get("state") == "merged"


def _last_commits(pull: dict[str, Any]) -> list[Any]:
    return [pull.get("head", {}).get("sha"), *map(pull.get, ("sha", "merge_commit_sha", "squash_commit_sha"))]


def _text(forge: _Forge, item: dict[str, Any]) -> str:
    return history.without_people(f"{item['title']}\n\n{_COMMENT.sub('', item.get(forge.body) or '')}", ())
