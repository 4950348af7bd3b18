"""The tables of publishing. Start with `pages.Page`. Within `publishing`, they import only `snapshot`."""

from publishing.models.community import Announcement, Contribution, Follower, Fork
from publishing.models.creators import Creator, Handle, Terms
from publishing.models.pages import Appearance, Page, Publication, PublicationState
from publishing.models.signing import LogEntry, PublicKey

__all__ = [
    "Announcement",
    "Appearance",
    "Contribution",
    "Creator",
    "Follower",
    "Fork",
    "Handle",
    "LogEntry",
    "Page",
    "PublicKey",
    "Publication",
    "PublicationState",
    "Terms",
]
