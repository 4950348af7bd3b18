"""Signed documents, as they are stored."""

import json
import threading
from pathlib import Path
from typing import cast

from cachetools import LRUCache, cached

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.text import format_count
from fullbench.util.values import canonical_json
from publishing.models import Contribution, Publication
from publishing.signing import keyring, signatures
from publishing.snapshot.contributed_entrants import AttachedContribution
from publishing.snapshot.formats import ContributionSnapshot, Measurement, Snapshot


def sign_and_store(facts: Measurement) -> tuple[str, str]:
    """Checks the files that it names, then signs and stores it. Gives its digest, and the stored file's."""
    if damage := list(storage.find_damage(facts.blobs).values()):
        others = (
            f" So {'is' if len(damage) == 2 else 'are'} {format_count(len(damage) - 1, 'other')}." if damage[1:] else ""
        )
        message = f"Nothing was signed, because it would name a file that readers cannot check. {damage[0]}{others}"
        raise Refusal(Code.DAMAGED_FILE, message, storage.HOW_TO_REPAIR)
    document = signatures.sign(facts.as_json(), keyring.signing_key())
    return document["signature"]["digest"], storage.put(canonical_json(document))


def load_snapshot(publication: Publication) -> Snapshot:
    return cast(Snapshot, _parsed(publication.document, Snapshot))


def load_contribution(contribution: Contribution) -> ContributionSnapshot:
    return cast(ContributionSnapshot, _parsed(contribution.document, ContributionSnapshot))


def load_attached(contribution: Contribution) -> AttachedContribution:
    return AttachedContribution(contribution.digest, load_contribution(contribution), contribution.is_ranked)


def load_all_attached(publication: Publication) -> list[AttachedContribution]:
    return list(map(load_attached, publication.contributions.shown()))


def _attempts(snapshot: Measurement) -> int:
    return 500 + sum(len(entrant.attempts) for entrant in snapshot.entrants)


# An attempt takes about a kilobyte of memory. The condition makes threads that want the same one wait for it.
@cached(LRUCache(250_000, _attempts), condition=threading.Condition())
def _parsed(document: str, kind: type[Measurement]) -> Measurement:
    return kind.model_validate(json.loads(storage.get(document))["snapshot"])


def write_copies(publication: Publication) -> tuple[Path, Path]:
    """The snapshot and the keys document as plain files, for people to verify and pass on."""
    keys = keyring.write_keys_file()
    snapshot = keys.parent / publication.page.address / f"v{publication.number}" / "snapshot.json"
    storage.write_atomically(snapshot, storage.get(publication.document))
    return snapshot, keys
