"""Appends to this site's signed publication log, and reads it a page at a time."""

import math
import posixpath
from typing import Any

from django.utils import timezone

from publishing.models import LogEntry, Publication, PublicKey
from publishing.signing import keyring, signatures
from publishing.snapshot import log_entries
from publishing.snapshot.formats import format_timestamp
from publishing.snapshot.log_entries import Entry, Event


def append(event: Event, publication: Publication, digest: str = "") -> None:
    """Signs an entry that records `event`, such as a withdrawal, and appends it to the site's publication log.

    The entry is about `publication` or, if `digest` is given, about the contribution to it that has this digest. Call
    this in the transaction that makes the change.
    """
    key = keyring.signing_key()
    # The first key's row is always there, so writers take turns on it.
    PublicKey.objects.select_for_update().first()
    last = LogEntry.objects.last()
    entry = Entry(
        format=1,
        kind="log_entry",
        number=last.number + 1 if last else 1,
        previous=last.document["signature"]["digest"] if last else None,
        at=format_timestamp(timezone.now()),
        event=event,
        address=publication.page.address,
        version=publication.number,
        digest=digest or publication.digest,
    )
    LogEntry.objects.create(number=entry.number, subject=entry.digest, document=signatures.sign(entry.as_json(), key))


def page_count() -> int:
    """Returns the number of JSON files, of 1,000 entries each, that the publication log is served in, at least 1."""
    return math.ceil(LogEntry.objects.count() / log_entries.PAGE_SIZE) or 1


def read_page(number: int) -> dict[str, Any]:
    """Returns one batch of up to 1,000 publication log entries, as the JSON object that the site serves.

    Batches are numbered from 1. The object's `next` is the file name of the next batch, or None for the last.
    """
    size = log_entries.PAGE_SIZE
    rows = LogEntry.objects.filter(number__gt=(number - 1) * size)
    documents = list(rows.values_list("document", flat=True)[: size + 1])
    next_file = posixpath.basename(log_entries.page_path(number + 1)) if len(documents) > size else None
    return {"page": number, "next": next_file, "entries": documents[:size]}
