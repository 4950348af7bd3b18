"""A publication's signed document, as it is stored."""

import json
from functools import lru_cache
from pathlib import Path

from fullbench import storage
from publishing import keyring
from publishing.models import Publication
from publishing.snapshots import Snapshot


def snapshot_of(publication: Publication) -> Snapshot:
    return _parsed(publication.document)


@lru_cache(maxsize=32)
def _parsed(document: str) -> Snapshot:
    return Snapshot.model_validate(json.loads(storage.get(document))["snapshot"])


def write_copies(publication: Publication) -> tuple[Path, Path]:
    """The snapshot and the keys document as plain files, for people to verify and pass on."""
    keys = keyring.keys_file()
    snapshot = keys.parent / publication.page.address / f"v{publication.number}" / "snapshot.json"
    storage.write_atomically(keys, json.dumps(keyring.keys_document(), indent=2).encode())
    storage.write_atomically(snapshot, storage.get(publication.document))
    return snapshot, keys
