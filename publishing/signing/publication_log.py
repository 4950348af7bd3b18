"""Writing and reading this site's publication log."""

import math
from typing import Any

from django.utils import timezone

from publishing.models import LogEntry, Publication, PublicKey
from publishing.signing import keyring, signatures
from publishing.snapshot import log_entries
from publishing.snapshot.formats import format_timestamp
from publishing.snapshot.log_entries import Entry, Event


def append(event: Event, publication: Publication, digest: str = "") -> None:
    """Call it in the transaction that makes the change. It is about the publication, unless a digest is given."""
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
    return math.ceil(LogEntry.objects.count() / log_entries.PAGE_SIZE) or 1


def read_page(number: int) -> dict[str, Any]:
    rows = LogEntry.objects.filter(number__gt=(number - 1) * log_entries.PAGE_SIZE)
    documents = list(rows.values_list("document", flat=True)[: log_entries.PAGE_SIZE + 1])
    following = log_entries.page_path(number + 1).rpartition("/")[2] if len(documents) > log_entries.PAGE_SIZE else None
    return {"page": number, "next": following, "entries": documents[: log_entries.PAGE_SIZE]}
