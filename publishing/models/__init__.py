"""The tables of publishing. Start with `pages.Page`. Within `publishing`, they import only `snapshot`."""

from publishing.models.community import Announcement, Contribution, Follower, Fork
from publishing.models.creators import Creator, Handle, Terms
from publishing.models.pages import (
    Appearance,
    Page,
    Publication,
    PublicationState,
    PublishedMember,
    Subject,
    subject_fields,
)
from publishing.models.refreshes import Refresh, RefreshSchedule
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
    "PublishedMember",
    "Refresh",
    "RefreshSchedule",
    "Subject",
    "Terms",
    "subject_fields",
]
