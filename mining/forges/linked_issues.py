"""Asks a forge for the pull request that brought a commit, and for the issue that the commit closes."""

import re
import time
from dataclasses import dataclass
from typing import Any

from mining.forges.api import MALFORMED_RESPONSE, ForgeClient, ForgeError
from mining.git import history
from mining.source_settings import ForgeKind

_CLOSING_KEYWORD = r"(?i)\b(?:fix(?:e[sd]|ing)?|clos(?:e[sd]?|ing)|resolv(?:e[sd]?|ing)):?\s+(?:issue\s+)?"
# A comment that is never closed is matched too, and kept, so that the text is searched only once.
_HTML_COMMENT = re.compile(r"(?s)<!--.*?(?:(?P<end>-->)|\Z)")
_PULLS_OF_COMMIT = {ForgeKind.GITHUB: "/commits/{}/pulls", ForgeKind.GITLAB: "/repository/commits/{}/merge_requests"}
_BACKOFF_SECONDS = 60
# For each API address and token that failed: until when not to ask, and the error. A forge may ban a client that keeps
# asking past its limit.
_backoffs: dict[tuple[str, str], tuple[float, ForgeError]] = {}


@dataclass(frozen=True)
class LinkedTexts:
    """A commit's pull request and issue. Each text is a title and a body, anonymized, or is empty."""

    pull_number: int | None = None
    pull: str = ""
    issue: str = ""
    # Why the forge could not be asked, if it could not.
    problem: str = ""
    # The seconds until it can be, if the problem is a rate limit.
    wait: float | None = None


def fetch_linked_texts(
    client: ForgeClient | None, sha: str, message: str, pull_number: int | None = None
) -> LinkedTexts:
    """Returns the texts of the pull request that brought a commit and of the issue that the commit closes.

    A forge's error is reported in the result's `problem`, and is not raised. Give `pull_number` if `message` is already
    a pull request's text, so that the pull request is not looked up.

    If `client` is None, nothing is fetched and the texts are empty.
    """
    if not client:
        return LinkedTexts(pull_number)
    pull_text = ""
    try:
        pull = None if pull_number else _merged_pull(client, sha)
        if pull:
            pull_number, pull_text = number_of(pull), title_and_body(pull)
            # An earlier commit of a pull request does only a part of what its issue asks.
            if sha in tip_candidates(pull):
                message += f"\n{pull_text}"
        return LinkedTexts(pull_number, pull_text, _closed_issue_text(client, message))
    except ForgeError as error:
        return LinkedTexts(pull_number, pull_text, problem=str(error), wait=error.wait)
    except MALFORMED_RESPONSE:
        return LinkedTexts(pull_number, problem=f"The answer of {client.project_url.split('/')[2]} could not be read.")


def is_merged(pull: dict[str, Any]) -> bool:
    """Tells whether a pull request, in either forge's JSON, was merged."""
    return bool(pull.get("merged_at")) or pull.get("state") == "merged"


def number_of(pull: dict[str, Any]) -> int:
    """Returns the number that people know a pull request by, from either forge's JSON."""
    return int(pull.get("iid") or pull["number"])


def tip_candidates(pull: dict[str, Any]) -> list[Any]:
    """Returns the ids of the commits that may be a merged pull request's last commit on the default branch.

    The first of them that is on the default branch is that commit. An id that the forge did not give is None.
    """
    return [*map(pull.get, ("merge_commit_sha", "squash_commit_sha", "sha")), pull.get("head", {}).get("sha")]


def title_and_body(item: dict[str, Any]) -> str:
    """Returns the text of a pull request or an issue, anonymized and without HTML comments."""
    body = item.get("body") or item.get("description") or ""
    body = _HTML_COMMENT.sub(lambda comment: "" if comment["end"] else comment[0], body)
    return history.anonymize(f"{item['title']}\n\n{body}", ())


def _merged_pull(client: ForgeClient, sha: str) -> dict[str, Any] | None:
    pulls = _get_with_backoff(client, _PULLS_OF_COMMIT[client.kind].format(sha)) or ()
    merged = list(filter(is_merged, pulls))
    return merged[0] if merged else None


def _closed_issue_text(client: ForgeClient, message: str) -> str:
    """Fetches the first issue that a message says it closes, as in "Fixes #12", and returns its anonymized text.

    Returns "" if the message names no issue of this project, if the issue is missing or is a pull request, or if it is
    a confidential issue of a public source.
    """
    issue_prefix = rf"(?:(?:{re.escape(client.project_path)})?#|{re.escape(client.project_url)}(?:/-)?/issues/)"
    reference = re.search(rf"{_CLOSING_KEYWORD}{issue_prefix}(\d{{1,9}})\b", message)
    issue = _get_with_backoff(client, f"/issues/{reference[1]}") if reference else None
    # To GitHub a pull request is an issue too.
    if not issue or "pull_request" in issue:
        return ""
    # The operator's token may see more than the public, who will read the spec.
    if not client.is_private and issue.get("confidential"):
        return ""
    return title_and_body(issue)


def _get_with_backoff(client: ForgeClient, path: str) -> Any:
    """Returns the JSON at a path of the forge's API, and backs off after a failure.

    For a while after a request fails, calls with the same API and token raise that error again and send nothing.
    """
    key = (client.api_url, client.token)
    until, last_error = _backoffs.get(key, (0, None))
    remaining = until - time.monotonic()
    if last_error and remaining > 0:
        raise ForgeError(str(last_error), last_error.status, last_error.wait and remaining)
    try:
        return client.get(path)
    except ForgeError as error:
        _backoffs[key] = (time.monotonic() + (error.wait or _BACKOFF_SECONDS), error)
        raise
