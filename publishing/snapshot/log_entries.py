"""Format 1 of the publication log. An entry holds digests and addresses, and never content."""

from enum import StrEnum
from typing import Literal

from fullbench.util.values import Value

LOG_PATH = ".well-known/fullbench-log.json"
PAGE_SIZE = 1000


class Event(StrEnum):
    """The changes that the log records. A page that is put back is logged as another publication."""

    PUBLICATION = "publication"
    WITHDRAWAL = "withdrawal"
    TAKEDOWN = "takedown"
    RESTORATION = "restoration"
    CONTRIBUTION = "contribution"
    CONTRIBUTION_WITHDRAWAL = "contribution_withdrawal"
    CONTRIBUTION_TAKEDOWN = "contribution_takedown"
    CONTRIBUTION_RESTORATION = "contribution_restoration"
    RANKING = "ranking"
    UNRANKING = "unranking"
    # A suite stops serving a member, whose own page was withdrawn or taken down, or serves it again.
    MEMBER_REMOVAL = "member_removal"
    MEMBER_RESTORATION = "member_restoration"


class Entry(Value):
    """One entry of the publication log. Each names the digest of the entry before it, so the log is a chain."""

    format: Literal[1]
    kind: Literal["log_entry"]
    # Entries are numbered from 1.
    number: int
    previous: str | None
    at: str
    # The value of an `Event`. It is a plain string, since a reader must skip the events of later releases.
    event: str
    address: str
    version: int
    # The digest of the snapshot, the contribution or the member's snapshot that the event is about.
    digest: str


def page_path(page: int) -> str:
    """Returns the path, relative to the site's root, of the JSON file that holds a numbered batch of log entries.

    The publication log is split into such files, numbered from 1, so that a plain file server can host it.
    """
    return LOG_PATH if page == 1 else LOG_PATH.replace(".json", f"-{page}.json")
