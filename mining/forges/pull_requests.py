"""Reads a private repository's history as merged pull requests, from its forge if possible, or else from git alone."""

import json
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import httpx
from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import storage
from fullbench.host.git import Repository
from fullbench.jobs.kinds import Postponed
from fullbench.util import interrupts
from fullbench.util.notices import notice
from fullbench.util.values import digest_of
from mining import access
from mining.forges import api, linked_issues
from mining.forges.api import ForgeClient, ForgeError
from mining.git import history, mirrors
from mining.git.history import LogEntry
from mining.models import Source
from mining.source_settings import ForgeKind

# After waiting this long for a rate limit, the job is postponed, which frees its worker.
_MAX_WAIT_SECONDS = 65
_PULL_NUMBER = re.compile(
    r"\AMerge pull request #(\d{1,9})\b|\A.*\(#(\d{1,9})\)$|^See merge request \S*!(\d{1,9})$", re.MULTILINE
)
_MERGE_BOILERPLATE = re.compile(r"\AMerge (pull request|(remote-tracking )?branch) .*|^See merge request .*", re.M)
_MAX_JOINED_MESSAGES = 20
# Subjects from git and from a forge are compared by this many characters.
_SUBJECT_LENGTH = 60
_MERGED_PULLS = {
    ForgeKind.GITHUB: "/pulls?state=closed&sort=updated&direction=desc&per_page=100",
    ForgeKind.GITLAB: "/merge_requests?state=merged&order_by=updated_at&sort=desc&per_page=100",
}
_COMMITS_OF_PULL = {
    ForgeKind.GITHUB: "/pulls/{}/commits?per_page=100",
    ForgeKind.GITLAB: "/merge_requests/{}/commits?per_page=100",
}


@dataclass(frozen=True)
class _MainlineCommit:
    """A commit on the default branch's first-parent line."""

    sha: str
    parents: list[str]
    timestamp: int
    subject: str

    @property
    def first_parent(self) -> str:
        return self.parents[0] if self.parents else ""


@dataclass(frozen=True)
class _Change:
    """A merged pull request or a direct push: the commit before it, and any number and text from the forge."""

    # The mainline commit before the change.
    base: str
    # These two come from the forge.
    number: int | None = None
    text: str = ""


def number_in_message(message: str) -> int | None:
    """Returns the pull request's number that a forge wrote into a merge or squash commit's message, if there is one."""
    match = _PULL_NUMBER.search(message)
    return int(next(filter(None, match.groups()))) if match else None


def describe_origin(source: Source) -> str:
    """Returns a message that says whether a source's pull requests are read from its forge or only from git.

    If only git is read, the message also says which setting or token would let Fullbench read the forge.
    """
    if client := api.client_for_source(source):
        return f"Requests and their issues are read from {client.project_url}."
    git_alone = "Only git was read, so specs have no issue texts, and a rebased pull request counts commit by commit."
    url = source.parsed_settings.forge.url or source.repository
    if url.startswith("/"):
        return f"{git_alone} To do better, give `forge` in the settings, and a token."
    if access.for_private_repository(source.workspace, url, source.parsed_settings).token:
        return f"{git_alone} To do better, say in the settings which `kind` of forge it is."
    host = url.split("/")[2].partition(":")[0]
    return f"{git_alone} To do better, store a token for {host} among the workspace's keys."


def read_changes(
    source: Source, mirror: Repository, known_shas: Collection[str]
) -> tuple[int, Iterator[tuple[LogEntry, int | None]]]:
    """Reads the merged pull requests and direct pushes in a source's window that are not in `known_shas`.

    Returns their number, and an iterator over them, oldest first. Each item is a `LogEntry` and a pull request number
    or None. The entry has the id of the change's last commit, and the diff of the whole change.
    """
    mainline = _read_mainline(mirror)
    start, end = source.window()
    first, last = start.timestamp(), end.timestamp()
    changes = {commit.sha: _Change(commit.first_parent) for commit in mainline if first <= commit.timestamp <= last}
    if client := api.client_for_source(source):
        try:
            _apply_forge_data(client, mirror, start, mainline, changes)
        except ForgeError as error:
            if error.status in (401, 403, 404):
                step = "Let the token read pull requests and issues, or remove it to mine from git alone."
                raise Refusal(Code.FORGE_REFUSED, str(error), step) from error
            raise Fault(str(error)) from error
        except api.MALFORMED_RESPONSE as error:
            raise Fault(f"The answer of {client.api_url} could not be read.") from error
    bases = {sha: change.base for sha, change in changes.items() if sha not in known_shas}
    entries = history.read_against_bases(mirror, bases, source.parsed_settings.folder)
    return len(bases), (_with_message_and_number(mirror, entry, changes[entry.sha]) for entry in entries)


def _read_mainline(mirror: Repository) -> list[_MainlineCommit]:
    log = mirror.text("log", "--first-parent", "--reverse", "--format=%H%x00%P%x00%ct%x00%s", mirrors.HEAD)
    rows = (line.split("\0", 3) for line in log.split("\n"))
    return [_MainlineCommit(sha, parents.split(), int(stamp or 0), subject) for sha, parents, stamp, subject in rows]


def _with_message_and_number(mirror: Repository, entry: LogEntry, change: _Change) -> tuple[LogEntry, int | None]:
    """Returns a merged change's `LogEntry` with a more useful message, and its pull request's number or None.

    The message is the pull request's text if the forge gave it. Otherwise it is the commit's message, in which a
    merge's boilerplate is replaced by the messages of the merged commits.
    """
    message = change.text or _MERGE_BOILERPLATE.sub("", entry.message).strip()
    if not change.text and message != entry.message and change.base:
        # A merge commit says little, and the commits that it brings say the rest.
        shas = mirror.text("rev-list", "--no-merges", f"-{_MAX_JOINED_MESSAGES}", f"{change.base}..{entry.sha}").split()
        messages = [commit.message for commit in history.read_commits(mirror, shas[::-1])]
        if not any(other.startswith(message) for other in messages):
            messages.insert(0, message)
        message = "\n\n".join(messages)
    return replace(entry, message=message), change.number or number_in_message(entry.message)


def _apply_forge_data(
    client: ForgeClient,
    mirror: Repository,
    since: datetime,
    mainline: list[_MainlineCommit],
    changes: dict[str, _Change],
) -> None:
    """Updates `changes` in place with the number and the text of each merged pull request that the forge lists.

    The commits of a pull request that was merged by rebasing are joined into one change.
    """
    positions = {commit.sha: position for position, commit in enumerate(mainline)}
    pull_by_tip = {}
    for pull in _merged_pulls(client, since):
        if tip := next((sha for sha in linked_issues.tip_candidates(pull) if sha in positions), None):
            pull_by_tip[tip] = pull
    for tip in [tip for tip in pull_by_tip if tip in changes]:
        pull = pull_by_tip[tip]
        number = linked_issues.number_of(pull)
        commits = [mainline[positions[tip]]]
        is_squashed = pull.get("squash_commit_sha") or number_in_message(commits[0].subject) == number
        if len(commits[0].parents) == 1 and not is_squashed:
            subjects = _pull_subjects(client, mirror, number)
            commits = _rebased_commits(mainline, positions[tip], subjects, pull_by_tip) or commits
        for commit in commits[:-1]:
            changes.pop(commit.sha, None)
        changes[tip] = _Change(commits[0].first_parent, number, linked_issues.title_and_body(pull))


def _rebased_commits(
    mainline: list[_MainlineCommit], tip_position: int, subjects: list[str], tips: Collection[str]
) -> list[_MainlineCommit]:
    """Returns the default branch's commits that a rebased pull request added, or an empty list if they do not match.

    The candidates are the `len(subjects)` commits that end at `tip_position`. They match if they have the same subjects
    as the pull request's commits, and none of them is the last commit of another pull request.
    """
    commits = mainline[max(0, tip_position + 1 - len(subjects)) : tip_position + 1]
    has_same_subjects = Counter(commit.subject[:_SUBJECT_LENGTH].strip() for commit in commits) == Counter(subjects)
    return commits if has_same_subjects and not any(commit.sha in tips for commit in commits[:-1]) else []


def _merged_pulls(client: ForgeClient, since: datetime) -> Iterator[dict[str, Any]]:
    """Yields the pull requests that may have been merged since a time, the most recently updated first."""
    if since.year > 1:
        since -= timedelta(days=1)
    for pull in client.paginate(_MERGED_PULLS[client.kind], partial(_request_with_waits, client)):
        # A request is updated when it is merged, so no later one in this list is in the window.
        if datetime.fromisoformat(pull["updated_at"]) < since:
            return
        if linked_issues.is_merged(pull):
            yield pull


def _pull_subjects(client: ForgeClient, mirror: Repository, number: int) -> list[str]:
    """Fetches from the forge the subjects of a merged pull request's commits, each cut to 60 characters.

    Merge commits are left out. The subjects never change, so they are cached in a file in the mirror.
    """
    cache_file = mirror.path / "pulls" / digest_of([client.project_url, number])[:32]
    if not cache_file.exists():
        subjects = []
        path = _COMMITS_OF_PULL[client.kind].format(number)
        for commit in client.paginate(path, partial(_request_with_waits, client)):
            if len(commit.get("parents") or commit.get("parent_ids") or ()) < 2:
                first_paragraph = commit.get("commit", commit)["message"].strip().partition("\n\n")[0]
                subjects.append(first_paragraph.replace("\n", " ")[:_SUBJECT_LENGTH].strip())
        storage.write_atomically(cache_file, json.dumps(subjects).encode())
    return list(json.loads(cache_file.read_text()))


def _request_with_waits(client: ForgeClient, url: str) -> httpx.Response | None:
    """Sends a GET request to a forge, waiting out any rate limit, and returns the response or None if it is not found.

    Raises `Postponed` if the waits would total more than 65 seconds, so that the mining job frees its worker.
    """
    waited = 0.0
    while True:
        try:
            return client.request(url)
        except ForgeError as error:
            if error.wait is None:
                raise
            waited += error.wait
            until = timezone.now() + timedelta(seconds=error.wait)
            message = f"{error} Mining goes on at {until:%H:%M:%S} UTC."
            notice(message)
            if waited > _MAX_WAIT_SECONDS:
                raise Postponed(message, until) from error
        while timezone.now() < until:
            time.sleep(0.2)
            interrupts.check()
