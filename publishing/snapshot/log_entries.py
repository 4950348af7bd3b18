"""Format 1 of the publication log. An entry holds digests and addresses, and never content."""

from typing import Literal

from fullbench.util.values import Value

LOG_PATH = ".well-known/fullbench-log.json"
PAGE_SIZE = 1000

Event = Literal[
    "publication",
    "withdrawal",
    "takedown",
    "restoration",
    "contribution",
    "contribution_withdrawal",
    "contribution_takedown",
    "contribution_restoration",
    "ranking",
    "unranking",
]


class Entry(Value):
    format: Literal[1]
    kind: Literal["log_entry"]
    # From 1, with the digest of the entry before it.
    number: int
    previous: str | None
    at: str
    # An Event. A reader passes over one that it does not know.
    event: str
    address: str
    version: int
    # Of the snapshot or the contribution.
    digest: str


def page_path(page: int) -> str:
    """Each page is a file of its own, so that a plain file server can hold the log."""
    return LOG_PATH if page == 1 else LOG_PATH.replace(".json", f"-{page}.json")
