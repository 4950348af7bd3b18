"""Whether this host's store and keys belong with the database, and are whole."""

from collections.abc import Iterator
from contextlib import suppress

from django.db import DatabaseError

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.hooks import Finding
from fullbench.host import storage
from fullbench.operations import install
from fullbench.util.text import format_count, format_list
from fullbench.workspaces import encryption

_MOST_LISTED = 100


def require_store() -> None:
    """Raises Fault. One lost file is no reason to take a site down, so only an empty store counts."""
    storage.require_reachable()
    if storage.is_empty() and any(digest for of_an_app in hooks.stored_files for digest in of_an_app()):
        raise storage.Lost("The database names stored files, and the store is empty.")


def require_keys() -> None:
    """Refuses a key that is malformed, has gone, or is not the one that the database knows."""
    for finding in examine_keys():
        raise Refusal(Code.BAD_SETTING, finding.detail, finding.fix)


def examine() -> Iterator[Finding]:
    """Only what is wrong. A database or a store that does not answer is another check's finding."""
    with suppress(DatabaseError, Fault, OSError, Refusal):
        if install.is_installed() and install.is_current():
            wrong_keys = list(examine_keys())
            yield from wrong_keys
            if "encryption key" not in [finding.name for finding in wrong_keys]:
                yield from _provider_keys()
            yield from _files()


def examine_keys() -> Iterator[Finding]:
    try:
        encryption.require_right_key()
    except Refusal as refusal:
        yield Finding("settings", "encryption key", False, refusal.message, refusal.terminal_advice)
    for check in hooks.secret_checks:
        yield from check()


def damaged_files() -> dict[str, str]:
    """Reads every stored file that a row names. Returns what is wrong with each that is not whole, by its digest."""
    return storage.find_damage({digest for of_an_app in hooks.stored_files for digest in of_an_app() if digest})


def _files() -> Iterator[Finding]:
    try:
        require_store()
    except storage.Lost as lost:
        cure = "Set FULLBENCH_DATA_DIR, or FULLBENCH_S3_URL, as on the site's other hosts. Is the volume mounted?"
        yield Finding("settings", "stored files", False, str(lost), cure)
        return
    damage = list(damaged_files().values())
    for problem in damage[:_MOST_LISTED]:
        yield Finding("settings", "stored file", False, problem)
    if damage:
        summary = f"Missing or damaged: {format_count(len(damage), 'stored file')}."
        yield Finding("settings", "stored files", False, summary, storage.HOW_TO_REPAIR.for_terminal())


def _provider_keys() -> Iterator[Finding]:
    if unreadable := encryption.unreadable_keys():
        detail = f"These stored keys cannot be decrypted: {format_list(list(map(str, unreadable)))}."
        cure = "Have their workspaces add them again, or revoke them with `fullbench reset-key encryption`."
        yield Finding("settings", "encryption key", False, detail, cure)
