"""Checks a site's log: that it is one signed chain, that it holds a document, and that it has only ever grown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from django.conf import settings
from pydantic import ValidationError

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.values import Value, digest_of
from publishing.signing import signatures
from publishing.signing.signatures import Key
from publishing.snapshot import log_entries
from publishing.snapshot.log_entries import Entry
from publishing.verify import signed_json, targets
from publishing.verify.signed_json import CheckFailed, SignedJson

_MOST_PAGES = 1000


@dataclass(frozen=True)
class Log:
    root: str
    keys: Mapping[str, Key]
    # By their digests, in order. None where the site has no log.
    entries: Mapping[str, Entry] | None

    @classmethod
    def read(cls, root: str, keys_document: bytes) -> "Log":
        keys = signed_json.keys_in(keys_document)
        try:
            first = targets.read(root + log_entries.LOG_PATH)
        except targets.Missing:
            return cls(root, keys, None)
        chain: dict[str, Entry] = {}
        for document in _documents(root, first):
            try:
                digest, entry = _link(SignedJson.of(document), keys, chain)
            except CheckFailed as failure:
                raise CheckFailed(f"Entry {len(chain) + 1:,} of the log at {root} is unsound. {failure}") from failure
            chain[digest] = entry
        return cls(root, keys, chain)

    def about(self, address: str) -> list[Entry]:
        return [entry for entry in (self.entries or {}).values() if entry.address == address]


class _Seen(Value):
    site: str
    keys: tuple[Key, ...]
    size: int
    head: str | None


def require_entry(log: Log, digest: str, address: str, version: int) -> str:
    about = log.about(address)
    published = [entry for entry in about if entry.event == "publication"]
    same_version = [entry for entry in published if entry.version == version]
    if not (own := next((entry for entry in same_version if entry.digest == digest), None)):
        raise CheckFailed(f"The snapshot is missing from the log at {log.root}, which should name every one.")
    if other := next((entry for entry in same_version if entry.digest != digest), None):
        raise CheckFailed(
            f"Entry {other.number:,} of the log gives another snapshot, {other.digest}, for this version."
        )
    said = [f"It is entry {own.number:,} of {len(log.entries or ()):,} in the site's log, an unbroken signed chain."]
    if (newest := max(entry.version for entry in published)) > version:
        said.append(f"The newest version is {newest}.")
    return " ".join([*said, *_absences(about, "The page")])


def require_contribution(log: Log, digest: str, address: str, version: int) -> str:
    about = [entry for entry in log.about(address) if (entry.digest, entry.version) == (digest, version)]
    if not (own := next((entry for entry in about if entry.event == "contribution"), None)):
        raise CheckFailed(f"The contribution is missing from the log at {log.root}, which should name every one.")
    said = f"It is entry {own.number:,} of {len(log.entries or ()):,} in the site's log, an unbroken signed chain."
    return " ".join([said, *_absences(about, "It", "contribution_")])


def contributions(log: Log, address: str, version: int) -> dict[str, bool]:
    """Those that are on that version now, by their digests, each with whether the creator has ranked it."""
    histories: dict[str, list[Entry]] = defaultdict(list)
    for entry in log.about(address):
        if entry.version == version:
            histories[entry.digest].append(entry)
    return {
        digest: _standing(history, "ranking", "unranking", "contribution") is not None
        for digest, history in histories.items()
        if history[0].event == "contribution" and not _absences(history, "It", "contribution_")
    }


def _absences(history: list[Entry], what: str, prefix: str = "") -> list[str]:
    ways = {
        "withdrawn": _standing(history, f"{prefix}withdrawal", "contribution" if prefix else "publication"),
        "taken down": _standing(history, f"{prefix}takedown", f"{prefix}restoration"),
    }
    return [f"{what} was {how} on {entry.at[:10]}." for how, entry in ways.items() if entry]


def _standing(history: list[Entry], event: str, *undoing: str) -> Entry | None:
    """The last such entry, unless a later one has undone it."""
    last = next((entry for entry in reversed(history) if entry.event in (event, *undoing)), None)
    return last if last and last.event == event else None


def require_no_rewrite(log: Log) -> str:
    """Compares the site with how this machine last saw it, and remembers it as it is now."""
    path = Path(settings.DATA_DIR) / "known-sites" / f"{digest_of(log.root.lower())[:32]}.json"
    digests, seen = list(log.entries or ()), _recall(path)
    if seen and (rewrite := _rewrite(seen, log.keys, digests)):
        raise CheckFailed(f"{rewrite} If you know why the site has changed, delete {path}.")
    now = _Seen(site=log.root, keys=tuple(log.keys.values()), size=len(digests), head=digests[-1] if digests else None)
    try:
        storage.write_atomically(path, now.model_dump_json(indent=2).encode())
    except OSError as error:
        return f"The site could not be remembered, so a later rewrite would not show: {path}: {error.strerror}."
    if not seen:
        return "The site's keys and log are new to this machine, and are now remembered."
    new = sorted(set(log.keys) - {key.key_id for key in seen.keys})
    return "The site's log has only grown since this machine last saw it." + "".join(
        f" Its key {key_id} is new." for key_id in new
    )


def _documents(root: str, first: bytes) -> Iterator[object]:
    content = first
    for number in count(2):
        try:
            page = signed_json.loads(content)
        except CheckFailed as failure:
            raise CheckFailed(f"The log at {root} cannot be read. {failure}") from failure
        if not isinstance(page, dict) or not isinstance(page.get("entries"), list) or number > _MOST_PAGES:
            raise CheckFailed(f"What is at {root}{log_entries.page_path(number - 1)} is not a page of a log.")
        yield from page["entries"]
        if not page.get("next"):
            return
        content = targets.read(root + log_entries.page_path(number))


def _link(document: SignedJson, keys: Mapping[str, Key], chain: dict[str, Entry]) -> tuple[str, Entry]:
    signature = document.signature
    key = keys.get(signature.key_id)
    if document.digest != signature.digest or not key or not signatures.is_signed_by(document.content, signature, key):
        raise CheckFailed("It is not signed by a key of the site's.")
    entry = document.read_as(Entry, "It is not a log entry")
    if (entry.number, entry.previous) != (len(chain) + 1, next(reversed(chain), None)):
        raise CheckFailed("It does not follow the one before it.")
    return document.digest, entry


def _recall(path: Path) -> _Seen | None:
    try:
        return _Seen.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise Refusal(Code.UNREADABLE_FILE, f"{path} is damaged.", "Delete it, and verify again.") from error


def _rewrite(seen: _Seen, keys: Mapping[str, Key], digests: list[str]) -> str:
    for key in seen.keys:
        if key.key_id not in keys or keys[key.key_id].public_key != key.public_key:
            return f"The site had the key {key.key_id} when this machine last saw it, and has dropped or changed it."
        if key.retired and not keys[key.key_id].retired:
            return f"The site had retired the key {key.key_id}, and now offers it as current."
    if seen.size and digests[seen.size - 1 : seen.size] != [seen.head]:
        return f"The log has been rewritten: its entry {seen.size:,} was {seen.head} when this machine last saw it."
    return ""
