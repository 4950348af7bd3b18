"""Reads commits out of git: one process for a whole batch."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from fullbench.host.git import Repository, decode_path
from fullbench.util.text import sanitize

_FORMAT = "%x01%H%x00%P%x00%at%x00%ct%x00%an%x00%cn%x00%B"
_BATCH = 500
_LAST_SECOND = 253402300799
_PEOPLE_TRAILER = re.compile(r"(?im)^[ \t]*(?:[\w-]+-(?:by|with|to)|cc|from|author|authored|reviewers?):.*\n?")
_NAME = r"[A-ZÀ-Þ][\w'-]{0,40}(?: [A-ZÀ-Þ][\w'-]{0,40}){0,3}"
_EMAIL = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}"
_WITH_ADDRESS = re.compile(rf"(?:(?:{_NAME}|a contributor) )?[<(]{_EMAIL}[>)]|{_EMAIL}")
_CREDITED = re.compile(
    rf"\b((?i:thanks to|credit to|(?:reported|suggested|patch|spotted|contributed|reviewed) by) ){_NAME}"
)
_SOMEONE = "a contributor"
_MERGED_FROM = re.compile(r"^(Merge pull request #\d+) from \S+")
_MOST_MESSAGE = 20_000


@dataclass(frozen=True)
class FileChange:
    path: str
    old_path: str
    is_deleted: bool
    is_submodule: bool
    # None for a binary file.
    lines: tuple[int, int] | None


@dataclass(frozen=True)
class LogEntry:
    sha: str
    parents: tuple[str, ...]
    authored_at: datetime
    committed_at: datetime
    message: str
    files: tuple[FileChange, ...]


def in_window(mirror: Repository, head: str, first: datetime, last: datetime) -> list[str]:
    """Oldest first. git's own --since stops at the first old commit, so one wrong clock would hide the rest."""
    rows = [
        line.split() for line in mirror.text("rev-list", "--timestamp", "--topo-order", "--reverse", head).splitlines()
    ]
    return [sha for stamp, sha in sorted(rows, key=lambda row: int(row[0])) if first <= _moment(stamp) <= last]


def read_commits(mirror: Repository, shas: Sequence[str], folder: str = "") -> Iterator[LogEntry]:
    """git reads each batch while the one before it is being used."""
    options = _options(folder)
    batches = (shas[start : start + _BATCH] for start in range(0, len(shas) + _BATCH, _BATCH))
    with ThreadPoolExecutor(1) as pool:
        for log, _ in pairwise(pool.submit(copy_context().run, _log, mirror, batch, *options) for batch in batches):
            yield from parse(log.result())


def read_spans(mirror: Repository, bases: Mapping[str, str], folder: str = "") -> Iterator[LogEntry]:
    """Each commit as if its only parent were the one given, or as it is where that is empty."""
    lines = [f"{sha} {base}".strip() + "\n" for sha, base in bases.items()]
    for start in range(0, len(lines), _BATCH):
        wanted = "".join(lines[start : start + _BATCH]).encode()
        yield from parse(mirror.run("diff-tree", "--stdin", "--always", "-r", *_options(folder), stdin=wanted))


def _options(folder: str) -> tuple[str, ...]:
    within = [f"--relative={folder}/"] if folder else []
    return ("--raw", "--numstat", "-z", "-M", "--root", "--encoding=UTF-8", f"--format={_FORMAT}", *within)


def patch_ids(mirror: Repository, shas: Sequence[str]) -> dict[str, str]:
    patches = _log(mirror, shas, "--patch", "-M", "--format=commit %H")
    pairs = (line.split() for line in mirror.text("patch-id", "--stable", stdin=patches).splitlines())
    return {sha: patch_id for patch_id, sha in pairs}


def as_written(mirror: Repository, shas: Sequence[str]) -> dict[str, tuple[str, str, str]]:
    """Each one's message, and its author's name and address. None of that may be stored."""
    fields = [_text(each) for each in _log(mirror, shas, "-z", "--format=%H%x00%B%x00%an%x00%ae").split(b"\0")]
    return {fields[at]: (fields[at + 1], fields[at + 2], fields[at + 3]) for at in range(0, len(fields) - 3, 4)}


def _log(mirror: Repository, shas: Sequence[str], *options: str) -> bytes:
    if not shas:
        return b""
    wanted = "".join(f"{sha}\n" for sha in shas).encode()
    return mirror.run(
        "log", "--no-walk=unsorted", "--stdin", "--ignore-missing", "--no-mailmap", *options, stdin=wanted
    )


def parse(log: bytes) -> Iterator[LogEntry]:
    fields = deque(log.split(b"\0"))
    while fields:
        if not (first := fields.popleft().lstrip(b"\n")):
            continue
        parents, authored, committed, author, committer, message = (_text(fields.popleft()) for _ in range(6))
        files = tuple(_files(fields))
        committed_at = _moment(committed)
        authored_at = _moment(authored) if authored else committed_at
        message = anonymize(message, [author, committer])
        yield LogEntry(first[1:].decode(), tuple(parents.split()), authored_at, committed_at, message, files)


def _files(fields: deque[bytes]) -> Iterator[FileChange]:
    raw = []
    while fields and fields[0].lstrip(b"\n").startswith(b":"):
        old_mode, new_mode, _, _, status = fields.popleft().lstrip(b"\n:").decode().split()
        paths = [decode_path(fields.popleft()) for _ in range(2 if status[0] in "RC" else 1)]
        raw.append((paths, status == "D", "160000" in (old_mode, new_mode)))
    for paths, is_deleted, is_submodule in raw:
        added, removed, path = fields.popleft().split(b"\t", 2)
        for _ in range(0 if path else 2):
            fields.popleft()
        lines = None if added == b"-" else (int(added), int(removed))
        yield FileChange(paths[-1], paths[0], is_deleted, is_submodule, lines)


def anonymize(message: str, names: Iterable[str]) -> str:
    message = _MERGED_FROM.sub(r"\1", _PEOPLE_TRAILER.sub("", sanitize(message[:_MOST_MESSAGE])))
    # A name of one word may well be a word of the project's, such as "root".
    for name in names:
        if " " in name.strip():
            message = message.replace(name, _SOMEONE)
    message = _WITH_ADDRESS.sub(_SOMEONE, message) if "@" in message else message
    return _CREDITED.sub(rf"\1{_SOMEONE}", message).strip()


def _text(field: bytes) -> str:
    try:
        return field.decode()
    except UnicodeDecodeError:
        # git has already converted every message that names its encoding.
        return field.decode("cp1252", errors="replace")


def _moment(stamp: str) -> datetime:
    return datetime.fromtimestamp(min(max(int(stamp or 0), 0), _LAST_SECOND), UTC)
