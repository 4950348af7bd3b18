"""A private repository's history as merged pull requests: by the forge's word, or else by git's."""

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

# Past this, the job gives its place up until the limit is over.
_MOST_WAIT = 65
_NUMBERED = re.compile(r"\AMerge pull request #(\d{1,9})\b|\A.*\(#(\d{1,9})\)$|^See merge request \S*!(\d{1,9})$", re.M)
_OF_THE_MERGE = re.compile(r"\AMerge (pull request|(remote-tracking )?branch) .*|^See merge request .*", re.M)
_MOST_MESSAGES = 20


@dataclass(frozen=True)
class _Link:
    """A commit of the default branch's own line."""

    sha: str
    parents: list[str]
    seconds: int
    subject: str


@dataclass(frozen=True)
class _Unit:
    base: str
    number: int | None = None
    text: str = ""


def number_in(message: str) -> int | None:
    """As the forges write it into the commit that merges or squashes a request."""
    return int(next(filter(None, found.groups()))) if (found := _NUMBERED.search(message)) else None


def describe_origin(source: Source) -> str:
    """Where its requests are read from, in a sentence."""
    if project := api.client_for_source(source):
        return f"Requests and their issues are read from {project.url}."
    url, git_alone = (
        source.parsed_settings.forge.url or source.repository,
        "Requests are read from git alone, with no issues, and a rebased one counts commit by commit.",
    )
    if url.startswith("/"):
        return f"{git_alone} To do better, give `forge` in the settings, and a token."
    if access.for_private_repository(source.workspace, url, source.parsed_settings).token:
        return f"{git_alone} To do better, say in the settings which `kind` of forge it is."
    host = url.split("/")[2].partition(":")[0]
    return f"{git_alone} To do better, add a token for {host}. It is stored as a key of the workspace."


def read(
    source: Source, mirror: Repository, known: Collection[str]
) -> tuple[int, Iterator[tuple[LogEntry, int | None]]]:
    """How many are new in the window, and each of those, oldest first. A commit that was pushed counts as one."""
    rows = mirror.text("log", "--first-parent", "--reverse", "--format=%H%x00%P%x00%ct%x00%s", mirrors.HEAD)
    fields = (row.split("\0", 3) for row in rows.split("\n"))
    line = [_Link(sha, parents.split(), int(stamp or 0), subject) for sha, parents, stamp, subject in fields]
    first, last = (moment.timestamp() for moment in source.window())
    units = {link.sha: _Unit("".join(link.parents[:1])) for link in line if first <= link.seconds <= last}
    if project := api.client_for_source(source):
        _ask_forge(project, mirror, source.window()[0], line, units)
    new = {sha: unit for sha, unit in units.items() if sha not in known}
    entries = history.read_spans(mirror, {sha: unit.base for sha, unit in new.items()}, source.parsed_settings.folder)
    return len(new), (_described(mirror, entry, new[entry.sha]) for entry in entries)


def _described(mirror: Repository, entry: LogEntry, unit: _Unit) -> tuple[LogEntry, int | None]:
    message = unit.text or _OF_THE_MERGE.sub("", entry.message).strip()
    if not unit.text and message != entry.message and unit.base:
        # A merge says little, and the commits that it brings say the rest.
        within = mirror.text("rev-list", "--no-merges", f"-{_MOST_MESSAGES}", f"{unit.base}..{entry.sha}").split()
        told = [each.message for each in history.read_commits(mirror, within[::-1])]
        message = "\n\n".join([*([] if any(each.startswith(message) for each in told) else [message]), *told])
    return replace(entry, message=message), unit.number or number_in(entry.message)


def _ask_forge(
    project: ForgeClient, mirror: Repository, since: datetime, line: list[_Link], units: dict[str, _Unit]
) -> None:
    """Gives units their requests' numbers and words, and joins the commits of each that was rebased."""
    places = {link.sha: at for at, link in enumerate(line)}
    try:
        merged = {}
        for pull in _merged(project, since):
            if tip := next((sha for sha in linked_issues.last_commits(pull) if sha in places), None):
                merged[tip] = pull
        for tip in [tip for tip in merged if tip in units]:
            at, number = places[tip], linked_issues.number_of(merged[tip])
            span, is_whole = (
                line[at : at + 1],
                merged[tip].get("squash_commit_sha") or number_in(line[at].subject) == number,
            )
            if len(line[at].parents) == 1 and not is_whole:
                subjects = _subjects(project, mirror, number)
                tail = line[max(0, at + 1 - len(subjects)) : at + 1]
                is_rebased = Counter(link.subject[:60].strip() for link in tail) == Counter(subjects)
                span = tail if tail and is_rebased and not any(link.sha in merged for link in tail[:-1]) else span
            for link in span[:-1]:
                units.pop(link.sha, None)
            units[tip] = _Unit("".join(span[0].parents[:1]), number, linked_issues.title_and_body(merged[tip]))
    except ForgeError as error:
        if error.status in (401, 403, 404):
            step = "Give it leave to read pull requests and issues, or take it away to mine by git alone."
            raise Refusal(Code.FORGE_REFUSED, str(error), step) from error
        raise Fault(str(error)) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Fault(f"The answer of {project.api} could not be read.") from error


def _merged(project: ForgeClient, since: datetime) -> Iterator[dict[str, Any]]:
    """A request is updated when it is merged, so none that was last updated before the window is in it."""
    since -= timedelta(days=1) if since.year > 1 else timedelta()
    query = {
        "github": "/pulls?state=closed&sort=updated&direction=desc&per_page=100",
        "gitlab": "/merge_requests?state=merged&order_by=updated_at&sort=desc&per_page=100",
    }
    for pull in project.pages(query[project.kind], partial(_patiently, project)):
        if datetime.fromisoformat(pull["updated_at"]) < since:
            return
        if linked_issues.is_merged(pull):
            yield pull


def _subjects(project: ForgeClient, mirror: Repository, number: int) -> list[str]:
    """Of a merged request's commits. They never change, so they are kept with the mirror."""
    kept = mirror.path / "pulls" / digest_of([project.url, number])[:32]
    if not kept.exists():
        path = f"/{'pulls' if project.kind == 'github' else 'merge_requests'}/{number}/commits?per_page=100"
        commits = project.pages(path, partial(_patiently, project))
        messages = [
            each.get("commit", each)["message"]
            for each in commits
            if len(each.get("parents") or each.get("parent_ids") or ()) < 2
        ]
        subjects = [" ".join(each.strip().partition("\n\n")[0].split("\n"))[:60].strip() for each in messages]
        storage.write_atomically(kept, json.dumps(subjects).encode())
    return list(json.loads(kept.read_text()))


def _patiently(project: ForgeClient, url: str) -> httpx.Response | None:
    waited = 0.0
    while True:
        try:
            return project.ask(url)
        except ForgeError as error:
            if error.wait is None:
                raise
            waited += error.wait
            until = timezone.now() + timedelta(seconds=error.wait)
            notice(said := f"{error} Mining goes on at {until:%H:%M:%S} UTC.")
            if waited > _MOST_WAIT:
                raise Postponed(said, until) from error
        while timezone.now() < until:
            time.sleep(0.2)
            interrupts.check()
