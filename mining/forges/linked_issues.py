"""What GitHub or GitLab says of a commit: the pull request that brought it, and the issue that it closes."""

import re
import time
from dataclasses import dataclass
from typing import Any

from mining.forges.api import ForgeClient, ForgeError
from mining.git import history

_CLOSES = r"(?i)\b(?:fix(?:e[sd]|ing)?|clos(?:e[sd]?|ing)|resolv(?:e[sd]?|ing)):?\s+(?:issue\s+)?"
# A comment that is never closed is matched too, and kept, so that the text is searched only once.
_COMMENT = re.compile(r"(?s)<!--.*?(?:(?P<end>-->)|\Z)")
_REST_SECONDS = 60
_PULLS = {"github": "/commits/{}/pulls", "gitlab": "/repository/commits/{}/merge_requests"}
# By address and token: until when not to ask, and why. A forge may ban a client that keeps asking past its limit.
_backoffs: dict[tuple[str, str], tuple[float, ForgeError]] = {}


@dataclass(frozen=True)
class LinkedTexts:
    """Each text is a title and a body, without names and addresses."""

    pull_number: int | None = None
    pull: str = ""
    issue: str = ""
    # Why the forge could not be asked, if it could not.
    problem: str = ""
    # For how many seconds, if that is its rate limit.
    wait: float | None = None


def fetch_linked_texts(project: ForgeClient | None, sha: str, message: str, number: int | None = None) -> LinkedTexts:
    """With a number, the message is that pull request's already."""
    if not project:
        return LinkedTexts(number)
    pull = ""
    try:
        merged = [] if number else filter(is_merged, _get(project, _PULLS[project.kind].format(sha)) or ())
        for each in list(merged)[:1]:
            number, pull = number_of(each), title_and_body(each)
            # An earlier commit of a pull request does only a part of what its issue asks.
            message += f"\n{pull}" if sha in last_commits(each) else ""
        own = rf"(?:(?:{re.escape(project.path)})?#|{re.escape(project.url)}(?:/-)?/issues/)"
        closed = re.search(rf"{_CLOSES}{own}(\d{{1,9}})\b", message)
        issue = closed and _get(project, f"/issues/{closed[1]}")
        # To GitHub a pull request is an issue too. And a token may see more than the public, for whom a spec is.
        is_usable = issue and "pull_request" not in issue and (project.is_private or not issue.get("confidential"))
        return LinkedTexts(number, pull, title_and_body(issue) if issue and is_usable else "")
    except ForgeError as error:
        return LinkedTexts(number, pull, problem=str(error), wait=error.wait)
    except (ValueError, LookupError, TypeError, AttributeError):
        return LinkedTexts(number, problem=f"The answer of {project.url.split('/')[2]} could not be read.")


def _get(project: ForgeClient, path: str) -> Any:
    until, why = _backoffs.get(who := (project.api, project.token), (0, None))
    if why and (left := until - time.monotonic()) > 0:
        raise ForgeError(str(why), why.status, why.wait and left)
    try:
        return project.get(path)
    except ForgeError as error:
        _backoffs[who] = (time.monotonic() + (error.wait or _REST_SECONDS), error)
        raise


def is_merged(pull: dict[str, Any]) -> bool:
    return bool(pull.get("merged_at")) or pull.get("state") == "merged"


def number_of(pull: dict[str, Any]) -> int:
    return int(pull.get("iid") or pull["number"])


def last_commits(pull: dict[str, Any]) -> list[Any]:
    """The first of these that is on the default branch is where it was merged."""
    return [*map(pull.get, ("merge_commit_sha", "squash_commit_sha", "sha")), pull.get("head", {}).get("sha")]


def title_and_body(item: dict[str, Any]) -> str:
    body = item.get("body") or item.get("description") or ""
    body = _COMMENT.sub(lambda found: "" if found["end"] else found[0], body)
    return history.anonymize(f"{item['title']}\n\n{body}", ())
