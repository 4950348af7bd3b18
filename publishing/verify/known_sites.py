"""Remembers each site's keys and log between verifications, so that a site that rewrites its history is caught."""

from collections.abc import Mapping
from pathlib import Path

from django.conf import settings
from pydantic import ValidationError

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.values import Value, digest_of
from publishing.signing.signatures import Key
from publishing.verify.log_checks import Log
from publishing.verify.signed_json import CheckFailed


class _KnownSite(Value):
    """A site as this machine last saw it: its keys, the size of its log, and the digest of the log's last entry."""

    site: str
    keys: tuple[Key, ...]
    size: int
    head: str | None


def require_no_rewrite(log: Log) -> str:
    """Raises `CheckFailed` if a site has changed or dropped keys or log entries since this machine last verified it.

    Otherwise it saves the site's current keys and last log entry under `known-sites/` in the data folder, and returns a
    message for the person who is verifying. A site that is new to this machine passes.
    """
    path = Path(settings.DATA_DIR) / "known-sites" / f"{digest_of(log.root.lower())[:32]}.json"
    digests = list(log.entries)
    known = _load(path)
    if known and (rewrite := _describe_rewrite(known, log.keys, digests)):
        raise CheckFailed(f"{rewrite} If you know why the site has changed, delete {path}.")

    head = digests[-1] if digests else None
    current = _KnownSite(site=log.root, keys=tuple(log.keys.values()), size=len(digests), head=head)
    try:
        storage.write_atomically(path, current.model_dump_json(indent=2).encode())
    except OSError as error:
        return f"The site could not be remembered, so a later rewrite would not show: {path}: {error.strerror}."

    if not known:
        return "The site's keys and log are new to this machine, and are now remembered."
    new_key_ids = sorted(set(log.keys) - {key.key_id for key in known.keys})
    sentences = ["The site's log has only grown since this machine last saw it."]
    sentences += [f"Its key {key_id} is new." for key_id in new_key_ids]
    return " ".join(sentences)


def _load(path: Path) -> _KnownSite | None:
    try:
        return _KnownSite.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise Refusal(Code.UNREADABLE_FILE, f"{path} is damaged.", "Delete it, and verify again.") from error


def _describe_rewrite(known: _KnownSite, keys: Mapping[str, Key], digests: list[str]) -> str:
    """Returns a sentence on how a site has rewritten its keys or log since this machine last saw it.

    Only the first rewrite found is described. If keys and entries have only been added or retired, the string is empty.
    """
    for key in known.keys:
        if key.key_id not in keys or keys[key.key_id].public_key != key.public_key:
            return f"The site had the key {key.key_id} when this machine last saw it, and has dropped or changed it."
        if key.retired and not keys[key.key_id].retired:
            return f"The site had retired the key {key.key_id}, and now offers it as current."
    if known.size and digests[known.size - 1 : known.size] != [known.head]:
        return f"The log has been rewritten: its entry {known.size:,} was {known.head} when this machine last saw it."
    return ""
