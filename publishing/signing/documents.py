"""Signs and stores snapshots and contributions, and loads them back through a cache."""

import json
import threading
from pathlib import Path
from typing import NamedTuple, cast

from cachetools import LRUCache, cached

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.text import format_count
from fullbench.util.values import canonical_json
from publishing.models import Contribution, Publication, PublishedMember
from publishing.signing import keyring, signatures
from publishing.snapshot.contributed_entrants import AttachedContribution
from publishing.snapshot.formats import ContributionSnapshot, Measurement, SignedResults, Snapshot
from publishing.snapshot.suite_formats import MemberSnapshot, PageSnapshot, SuiteSnapshot

_CACHE_KILOBYTES = 500_000


class StoredDocument(NamedTuple):
    """The two digests of a signed document: of the snapshot that was signed, and of the file that holds it."""

    digest: str
    file_digest: str


def sign_and_store(snapshot: SignedResults) -> StoredDocument:
    """Signs a snapshot or a contribution with the site's key, puts it in the store, and returns its two digests.

    The digests are of the signed content and of the stored file. Refuses if any task definition or patch that the
    document names is damaged or missing.
    """
    if isinstance(snapshot, Measurement):
        _require_intact_blobs(snapshot)
    document = signatures.sign(snapshot.as_json(), keyring.signing_key())
    return StoredDocument(document["signature"]["digest"], storage.put(canonical_json(document)))


def load_snapshot(publication: Publication) -> Snapshot:
    return cast(Snapshot, _load(publication.document, Snapshot))


def load_page_snapshot(publication: Publication) -> PageSnapshot:
    """Returns the snapshot of a benchmark's publication or of a suite's."""
    return load_snapshot(publication) if publication.version_id else load_suite(publication)


def load_suite(publication: Publication) -> SuiteSnapshot:
    return cast(SuiteSnapshot, _load(publication.document, SuiteSnapshot))


def load_member(member: PublishedMember) -> MemberSnapshot:
    return cast(MemberSnapshot, _load(member.document, MemberSnapshot))


def load_contribution(contribution: Contribution) -> ContributionSnapshot:
    return cast(ContributionSnapshot, _load(contribution.document, ContributionSnapshot))


def load_attached(contribution: Contribution) -> AttachedContribution:
    """Returns a contribution's signed document, with whether the page's creator has ranked it."""
    return AttachedContribution(contribution.digest, load_contribution(contribution), contribution.is_ranked)


def load_all_attached(publication: Publication) -> list[AttachedContribution]:
    """Returns the contributions that are shown on a publication, oldest first."""
    return [load_attached(contribution) for contribution in publication.contributions.shown()]


def write_copies(publication: Publication) -> tuple[Path, Path]:
    """Copies a publication's signed snapshot and the site's public keys to `published/` in the data folder.

    People can verify these files without a server. Returns the snapshot's path and the keys file's path.
    """
    keys_path = keyring.write_keys_file()
    snapshot_path = keys_path.parent / publication.page.address / f"v{publication.number}" / "snapshot.json"
    storage.write_atomically(snapshot_path, storage.get(publication.document))
    for member in publication.members.all():
        storage.write_atomically(snapshot_path.parent / "members" / f"{member.name}.json", storage.get(member.document))
    return snapshot_path, keys_path


def _require_intact_blobs(snapshot: Measurement) -> None:
    problems = list(storage.find_damage(snapshot.blobs).values())
    if not problems:
        return
    first, *others = problems
    message = f"Nothing was signed, because it would name a file that readers cannot check. {first}"
    if others:
        verb = "is" if len(others) == 1 else "are"
        message += f" So {verb} {format_count(len(others), 'other')}."
    raise Refusal(Code.DAMAGED_FILE, message, storage.HOW_TO_REPAIR)


def _kilobytes_in_memory(snapshot: SignedResults) -> int:
    # An attempt takes about a kilobyte.
    return 500 + sum(len(entrant.attempts) for entrant in snapshot.entrants)


# The condition makes threads that want the same document wait for one of them to parse it.
@cached(LRUCache(_CACHE_KILOBYTES, _kilobytes_in_memory), condition=threading.Condition())
def _load(file_digest: str, model: type[SignedResults]) -> SignedResults:
    return model.model_validate(json.loads(storage.get(file_digest))["snapshot"])
