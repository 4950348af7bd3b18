"""Reads commits out of git, with one process for a whole batch, and removes people's names from their messages."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from fullbench.host.git import Repository, decode_path
from fullbench.util.text import sanitize

_LOG_FORMAT = "%x01%H%x00%P%x00%at%x00%ct%x00%an%x00%cn%x00%B"
_BATCH_SIZE = 500
# The last second of the year 9999.
_MAX_TIMESTAMP = 253402300799
_SUBMODULE_MODE = "160000"

_MAX_MESSAGE_LENGTH = 20_000
_PEOPLE_TRAILER = re.compile(r"(?im)^[ \t]*(?:[\w-]+-(?:by|with|to)|cc|from|author|authored|reviewers?):.*\n?")
_NAME = r"[A-ZÀ-Þ][\w'-]{0,40}(?: [A-ZÀ-Þ][\w'-]{0,40}){0,3}"
_EMAIL = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}"
_NAME_AND_EMAIL = re.compile(rf"(?:(?:{_NAME}|a contributor) )?[<(]{_EMAIL}[>)]|{_EMAIL}")
_CREDIT = re.compile(
    rf"\b((?i:thanks to|credit to|(?:reported|suggested|patch|spotted|contributed|reviewed) by) ){_NAME}"
)
_MERGED_FROM = re.compile(r"^(Merge pull request #\d+) from \S+")
_PLACEHOLDER = "a contributor"


@dataclass(frozen=True)
class FileChange:
    """One file that a commit changes. `old_path` differs from `path` if the file was renamed."""

    path: str
    old_path: str
    is_deleted: bool
    is_submodule: bool
    # The numbers of added and removed lines, or None for a binary file.
    lines: tuple[int, int] | None
    # The ids of its content before the commit and after it. An id is all zeros, or empty, where there is no file.
    old_blob: str = ""
    blob: str = ""


@dataclass(frozen=True)
class LogEntry:
    """One commit as read from `git log`: its id, parents, dates, changed files, and message without people's names."""

    sha: str
    parents: tuple[str, ...]
    authored_at: datetime
    committed_at: datetime
    message: str
    files: tuple[FileChange, ...]


class Authorship(NamedTuple):
    """A commit's original message, and its author's name and email address. None of this may be stored."""

    message: str
    name: str
    email: str


def shas_in_window(mirror: Repository, head: str, first: datetime, last: datetime) -> list[str]:
    """Returns the ids of the commits that were committed in a window, oldest first."""
    # git's own --since stops at the first old commit, so one wrong clock would hide the rest.
    listing = mirror.text("rev-list", "--timestamp", "--topo-order", "--reverse", head)
    rows = sorted((line.split() for line in listing.splitlines()), key=lambda row: int(row[0]))
    return [sha for timestamp, sha in rows if first <= _parse_timestamp(timestamp) <= last]


def read_commits(mirror: Repository, shas: Sequence[str], folder: str = "") -> Iterator[LogEntry]:
    """Yields a `LogEntry` for each commit id in `shas`, in the same order.

    If `folder` is given, an entry lists only the changed files in that folder, with paths relative to the folder.
    """
    options = _log_options(folder)
    # git reads each batch while the one before it is parsed. The last batch is empty, and only completes the pairs.
    batches = (shas[start : start + _BATCH_SIZE] for start in range(0, len(shas) + _BATCH_SIZE, _BATCH_SIZE))
    with ThreadPoolExecutor(1) as pool:
        futures = (pool.submit(copy_context().run, _git_log, mirror, batch, *options) for batch in batches)
        for current, _next in pairwise(futures):
            yield from _parse_log(current.result())


def read_against_bases(mirror: Repository, bases: Mapping[str, str], folder: str = "") -> Iterator[LogEntry]:
    """Yields a `LogEntry` for each commit in `bases`, with its diff against the base commit that it maps to.

    A commit that maps to an empty string is read against its own parent.
    """
    lines = [f"{sha} {base}".strip() + "\n" for sha, base in bases.items()]
    for start in range(0, len(lines), _BATCH_SIZE):
        batch = "".join(lines[start : start + _BATCH_SIZE]).encode()
        yield from _parse_log(mirror.run("diff-tree", "--stdin", "--always", "-r", *_log_options(folder), stdin=batch))


def patch_ids(mirror: Repository, shas: Sequence[str]) -> dict[str, str]:
    """Returns each commit's `git patch-id`, which is the same for a commit and its cherry-picks."""
    patches = _git_log(mirror, shas, "--patch", "-M", "--format=commit %H")
    pairs = (line.split() for line in mirror.text("patch-id", "--stable", stdin=patches).splitlines())
    return {sha: patch_id for patch_id, sha in pairs}


def read_authorship(mirror: Repository, shas: Sequence[str]) -> dict[str, Authorship]:
    """Returns each commit's original message and its author, for a search of mailing lists."""
    log = _git_log(mirror, shas, "-z", "--format=%H%x00%B%x00%an%x00%ae")
    fields = [_decode(field) for field in log.split(b"\0")]
    return {fields[index]: Authorship(*fields[index + 1 : index + 4]) for index in range(0, len(fields) - 3, 4)}


def anonymize(message: str, names: Iterable[str]) -> str:
    """Returns a message without the given names, email addresses, credits, and trailers such as Signed-off-by."""
    message = _PEOPLE_TRAILER.sub("", sanitize(message[:_MAX_MESSAGE_LENGTH]))
    message = _MERGED_FROM.sub(r"\1", message)
    for name in names:
        # A name of one word may well be a word of the project's, such as "root".
        if " " in name.strip():
            message = message.replace(name, _PLACEHOLDER)
    if "@" in message:
        message = _NAME_AND_EMAIL.sub(_PLACEHOLDER, message)
    return _CREDIT.sub(rf"\1{_PLACEHOLDER}", message).strip()


def _log_options(folder: str) -> tuple[str, ...]:
    relative = [f"--relative={folder}/"] if folder else []
    return (
        "--raw",
        "--no-abbrev",
        "--numstat",
        "-z",
        "-M",
        "--root",
        "--encoding=UTF-8",
        f"--format={_LOG_FORMAT}",
        *relative,
    )


def _git_log(mirror: Repository, shas: Sequence[str], *options: str) -> bytes:
    if not shas:
        return b""
    revisions = "".join(f"{sha}\n" for sha in shas).encode()
    return mirror.run(
        "log", "--no-walk=unsorted", "--stdin", "--ignore-missing", "--no-mailmap", *options, stdin=revisions
    )


def _parse_log(log: bytes) -> Iterator[LogEntry]:
    fields = deque(log.split(b"\0"))
    while fields:
        marked_sha = fields.popleft().lstrip(b"\n")
        if not marked_sha:
            continue
        parents, authored, committed, author, committer, message = (_decode(fields.popleft()) for _ in range(6))
        committed_at = _parse_timestamp(committed)
        yield LogEntry(
            sha=marked_sha[1:].decode(),
            parents=tuple(parents.split()),
            authored_at=_parse_timestamp(authored) if authored else committed_at,
            committed_at=committed_at,
            message=anonymize(message, [author, committer]),
            files=tuple(_parse_files(fields)),
        )


def _parse_files(fields: deque[bytes]) -> Iterator[FileChange]:
    """Yields a `FileChange` for each file that one commit changes, parsed from the output of `git log`.

    It removes the commit's --raw records from the front of `fields`, and then its --numstat records, which list the
    files in the same order.
    """
    raw_records = []
    while fields and fields[0].lstrip(b"\n").startswith(b":"):
        old_mode, new_mode, old_blob, blob, status = fields.popleft().lstrip(b"\n:").decode().split()
        paths = [decode_path(fields.popleft()) for _ in range(2 if status[0] in "RC" else 1)]
        is_submodule = _SUBMODULE_MODE in (old_mode, new_mode)
        raw_records.append((paths, status == "D", is_submodule, () if is_submodule else (old_blob, blob)))
    for paths, is_deleted, is_submodule, blobs in raw_records:
        added, removed, path = fields.popleft().split(b"\t", 2)
        if not path:
            # The two paths of a rename follow as fields of their own.
            fields.popleft()
            fields.popleft()
        lines = None if added == b"-" else (int(added), int(removed))
        yield FileChange(paths[-1], paths[0], is_deleted, is_submodule, lines, *blobs)


def _decode(field: bytes) -> str:
    try:
        return field.decode()
    except UnicodeDecodeError:
        # git has already converted every message that names its encoding.
        return field.decode("cp1252", errors="replace")


def _parse_timestamp(timestamp: str) -> datetime:
    return datetime.fromtimestamp(min(max(int(timestamp or 0), 0), _MAX_TIMESTAMP), UTC)
