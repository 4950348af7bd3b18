"""Reads a site's publication log, and checks that it is one signed chain and that it holds a given document."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from publishing.signing import signatures
from publishing.signing.signatures import Key
from publishing.snapshot import log_entries
from publishing.snapshot.formats import ContributionSnapshot, Snapshot
from publishing.snapshot.log_entries import Entry, Event
from publishing.snapshot.suite_formats import PageSnapshot
from publishing.verify import signed_json, targets
from publishing.verify.signed_json import CheckFailed, SignedJson

_MAX_PAGES = 1000

# The ways in which a document leaves a site. Each has the event that removes it, and the event that brings it back.
_PAGE_REMOVALS = {
    "withdrawn": (Event.WITHDRAWAL, Event.PUBLICATION),
    "taken down": (Event.TAKEDOWN, Event.RESTORATION),
}
_CONTRIBUTION_REMOVALS = {
    "withdrawn": (Event.CONTRIBUTION_WITHDRAWAL, Event.CONTRIBUTION),
    "taken down": (Event.CONTRIBUTION_TAKEDOWN, Event.CONTRIBUTION_RESTORATION),
}


@dataclass(frozen=True)
class Log:
    """A site's whole log, whose signatures and chain have been checked."""

    root: str
    keys: Mapping[str, Key]
    # In order, by their own digests.
    entries: Mapping[str, Entry]

    def entries_for(self, address: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.address == address]

    def newest_version(self, address: str) -> int | None:
        """Returns the highest version number that has been published at this address."""
        published = (entry.version for entry in self.entries_for(address) if entry.event == Event.PUBLICATION)
        return max(published, default=None)


def read_log(site: targets.Site) -> Log:
    """Fetches and returns a site's whole publication log, checking each entry's signature and link to the one before.

    Raises `CheckFailed` if the site serves no log, or if any entry fails those checks.
    """
    keys = signed_json.parse_keys(site.keys_document)
    try:
        first_page = targets.read(site.root + log_entries.LOG_PATH)
    except targets.Missing as missing:
        raise CheckFailed(f"The site at {site.root} serves no log, and this document should be in one.") from missing
    chain: dict[str, Entry] = {}
    for raw_document in _read_documents(site.root, first_page):
        try:
            document = SignedJson.parse(raw_document)
            chain[document.digest] = _next_entry(document, keys, chain)
        except CheckFailed as failure:
            raise CheckFailed(f"Entry {len(chain) + 1:,} of the log at {site.root} is unsound. {failure}") from failure
    return Log(site.root, keys, chain)


def require_snapshot_entry(log: Log, digest: str, snapshot: PageSnapshot) -> str:
    """Checks that the publication log names this snapshot, and no other, for its version of the page.

    Returns sentences that give the entry's position in the log, any newer version, and any withdrawal or takedown.
    """
    history = log.entries_for(snapshot.address)
    number = snapshot.version_number
    publications = [entry for entry in history if entry.event == Event.PUBLICATION and entry.version == number]
    matching = [entry for entry in publications if entry.digest == digest]
    if not matching:
        raise CheckFailed(f"The snapshot is missing from the log at {log.root}, which should name every one.")
    for entry in publications:
        if entry.digest != digest:
            raise CheckFailed(
                f"Entry {entry.number:,} of the log gives another snapshot, {entry.digest}, for this version."
            )
    sentences = [_describe_position(log, matching[0])]
    newest = log.newest_version(snapshot.address)
    if newest != number:
        sentences.append(f"The newest version is {newest}.")
    sentences += [f"The page was {removal}." for removal in _removals(history, _PAGE_REMOVALS)]
    return " ".join(sentences)


def require_contribution_entry(log: Log, digest: str, contribution: ContributionSnapshot) -> str:
    """Checks that the publication log names this contribution.

    Returns sentences that give the entry's position in the log, and any withdrawal or takedown.
    """
    history = _histories(log, contribution.address, contribution.version_number).get(digest, [])
    matching = [entry for entry in history if entry.event == Event.CONTRIBUTION]
    if not matching:
        raise CheckFailed(f"The contribution is missing from the log at {log.root}, which should name every one.")
    sentences = [_describe_position(log, matching[0])]
    sentences += [f"It was {removal}." for removal in _removals(history, _CONTRIBUTION_REMOVALS)]
    return " ".join(sentences)


def current_contributions(log: Log, snapshot: Snapshot) -> dict[str, bool]:
    """Returns the digest of each contribution that is now on this version, with whether the creator has ranked it."""
    contributions = {}
    for digest, history in _histories(log, snapshot.address, snapshot.version_number).items():
        if history[0].event == Event.CONTRIBUTION and not _removals(history, _CONTRIBUTION_REMOVALS):
            ranking = _entry_in_force(history, Event.RANKING, undone_by=(Event.UNRANKING, Event.CONTRIBUTION))
            contributions[digest] = ranking is not None
    return contributions


def removed_members(log: Log, suite: PageSnapshot) -> dict[str, str]:
    """Returns the day on which each member that this version of a suite no longer serves was removed, by its digest."""
    return {
        digest: entry.at[:10]
        for digest, history in _histories(log, suite.address, suite.version_number).items()
        if (entry := _entry_in_force(history, Event.MEMBER_REMOVAL, undone_by=(Event.MEMBER_RESTORATION,)))
    }


def _histories(log: Log, address: str, version: int) -> dict[str, list[Entry]]:
    """Returns the log's entries for one version of a page, grouped by the digest of a snapshot or contribution."""
    histories = defaultdict(list)
    for entry in log.entries_for(address):
        if entry.version == version:
            histories[entry.digest].append(entry)
    return histories


def _describe_position(log: Log, entry: Entry) -> str:
    return f"It is entry {entry.number:,} of {len(log.entries):,} in the site's log, an unbroken signed chain."


def _removals(history: list[Entry], kinds: Mapping[str, tuple[Event, Event]]) -> list[str]:
    """Returns a phrase such as "withdrawn on 2026-03-01" for each withdrawal or takedown that is still in force.

    `history` holds one signed document's log entries. `kinds` maps a word such as "withdrawn" to the event that removes
    the document and the event that undoes the removal.
    """
    phrases = []
    for participle, (event, reversal) in kinds.items():
        if entry := _entry_in_force(history, event, undone_by=(reversal,)):
            phrases.append(f"{participle} on {entry.at[:10]}")
    return phrases


def _entry_in_force(history: list[Entry], event: Event, undone_by: tuple[Event, ...]) -> Entry | None:
    """Returns the latest log entry for `event`, or None if there is none or an event in `undone_by` came after it."""
    for entry in reversed(history):
        if entry.event == event:
            return entry
        if entry.event in undone_by:
            return None
    return None


def _read_documents(root: str, first_page: bytes) -> Iterator[object]:
    """Yields every entry of a site's publication log as JSON, in order, without checking any signature.

    The log is split into files. `first_page` is the content of the first file, and the rest are fetched from `root`.
    """
    content = first_page
    number = 1
    while True:
        try:
            page = signed_json.loads(content)
        except CheckFailed as failure:
            raise CheckFailed(f"The log at {root} cannot be read. {failure}") from failure
        if not isinstance(page, dict) or not isinstance(page.get("entries"), list) or number >= _MAX_PAGES:
            raise CheckFailed(f"What is at {root}{log_entries.page_path(number)} is not a page of a log.")
        yield from page["entries"]
        if not page.get("next"):
            return
        number += 1
        content = targets.read(root + log_entries.page_path(number))


def _next_entry(document: SignedJson, keys: Mapping[str, Key], chain: dict[str, Entry]) -> Entry:
    """Parses a signed document as the next entry of the publication log, and returns that entry.

    Raises `CheckFailed` unless one of the site's keys signed it, and it directly follows the last entry in `chain`.
    """
    signature = document.signature
    key = keys.get(signature.key_id)
    if document.digest != signature.digest or not key or not signatures.is_signed_by(document.content, signature, key):
        raise CheckFailed("It is not signed by a key of the site's.")
    entry = document.read_as(Entry, "It is not a log entry")
    last_digest = next(reversed(chain), None)
    if entry.number != len(chain) + 1 or entry.previous != last_digest:
        raise CheckFailed("It does not follow the one before it.")
    return entry
