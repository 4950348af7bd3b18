"""Signed documents, as they are stored."""

import json
import threading
from pathlib import Path
from typing import cast

from cachetools import LRUCache, cached

from fullbench import storage
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.text import count
from fullbench.values import canonical
from publishing import keyring, signatures
from publishing.guests import Guest
from publishing.models import Contribution, Publication
from publishing.snapshots import Contributed, Measurement, Snapshot


def keep(facts: Measurement) -> tuple[str, str]:
    """Checks the files that it names, then signs and stores it. Gives its digest, and the stored file's."""
    if damage := list(storage.find_damage(facts.blobs).values()):
        others = f" So {'is' if len(damage) == 2 else 'are'} {count(len(damage) - 1, 'other')}." if damage[1:] else ""
        message = f"Nothing was signed, because it would name a file that readers cannot check. {damage[0]}{others}"
        raise Refusal(Code.DAMAGED_FILE, message, storage.HOW_TO_REPAIR)
    document = signatures.sign(facts.as_json(), keyring.signing_key())
    return document["signature"]["digest"], storage.put(canonical(document))


def snapshot_of(publication: Publication) -> Snapshot:
    return cast(Snapshot, _parsed(publication.document, Snapshot))


def contributed(contribution: Contribution) -> Contributed:
    return cast(Contributed, _parsed(contribution.document, Contributed))


def guest(contribution: Contribution) -> Guest:
    return Guest(contribution.digest, contributed(contribution), contribution.is_ranked)


def guests_of(publication: Publication) -> list[Guest]:
    return list(map(guest, publication.contributions.shown()))


def _attempts(snapshot: Measurement) -> int:
    return 500 + sum(len(entrant.attempts) for entrant in snapshot.entrants)


# An attempt takes about a kilobyte of memory. The condition makes threads that want the same one wait for it.
@cached(LRUCache(250_000, _attempts), condition=threading.Condition())
def _parsed(document: str, kind: type[Measurement]) -> Measurement:
    return kind.model_validate(json.loads(storage.get(document))["snapshot"])


def write_copies(publication: Publication) -> tuple[Path, Path]:
    """The snapshot and the keys document as plain files, for people to verify and pass on."""
    keys = keyring.write_copy()
    snapshot = keys.parent / publication.page.address / f"v{publication.number}" / "snapshot.json"
    storage.write_atomically(snapshot, storage.get(publication.document))
    return snapshot, keys
