"""Checks that this host's stored files and keys belong with the database, and are whole."""

from collections.abc import Iterator
from contextlib import suppress

from django.db import DatabaseError

from fullbench import hooks
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.hooks import Finding
from fullbench.host import database, storage
from fullbench.util.text import format_count, format_list
from fullbench.workspaces import encryption

_MAX_FILES_LISTED = 100


def check_integrity() -> Iterator[Finding]:
    """Yields `doctor` findings for the site's lost or damaged keys and stored files, and nothing if all are intact.

    It also yields nothing if the database is not installed, is not fully migrated, or does not answer.
    """
    # A database or a store that does not answer is reported by `check_basics`.
    with suppress(DatabaseError, Fault, OSError, Refusal):
        if database.is_installed() and database.is_current():
            key_problems = list(check_keys())
            yield from key_problems
            if all(finding.name != "encryption key" for finding in key_problems):
                yield from _check_provider_keys()
            yield from _check_stored_files()


def check_keys() -> Iterator[Finding]:
    """Yields a `doctor` finding for each of the site's secret, signing and encryption keys that cannot be used.

    Such a key is malformed, missing, or not the key that this database was used with. A good key yields nothing.
    """
    try:
        encryption.require_right_key()
    except Refusal as refusal:
        yield Finding("settings", "encryption key", False, refusal.message, refusal.terminal_advice)
    for check in hooks.secret_checks:
        yield from check()


def require_keys() -> None:
    """Refuses if the site's secret, signing or encryption key is malformed, missing or
    wrong.
    """
    for finding in check_keys():
        raise Refusal(Code.BAD_SETTING, finding.detail, finding.fix)


def require_store() -> None:
    """Raises `Fault` if the file store is down, or if it is empty although the database refers to stored files.

    Individual files that are missing from the store are not checked for.
    """
    storage.require_reachable()
    if storage.is_empty() and any(digest for list_digests in hooks.stored_files for digest in list_digests()):
        raise storage.FileLost("The database names stored files, and the store is empty.")


def damaged_files() -> dict[str, str]:
    """Returns {digest: problem} for each stored file that a database row refers to and that is missing or damaged."""
    return storage.find_damage(filter(None, hooks.referenced_digests()))


def _check_stored_files() -> Iterator[Finding]:
    try:
        require_store()
    except storage.FileLost as error:
        fix = "Set FULLBENCH_DATA_DIR, or FULLBENCH_S3_URL, as on the site's other hosts. Is the volume mounted?"
        yield Finding("settings", "stored files", False, str(error), fix)
        return
    problems = list(damaged_files().values())
    for problem in problems[:_MAX_FILES_LISTED]:
        yield Finding("settings", "stored file", False, problem)
    if problems:
        summary = f"Missing or damaged: {format_count(len(problems), 'stored file')}."
        yield Finding("settings", "stored files", False, summary, storage.HOW_TO_REPAIR.for_terminal())


def _check_provider_keys() -> Iterator[Finding]:
    if unreadable := encryption.unreadable_keys():
        detail = f"These stored keys cannot be decrypted: {format_list([str(key) for key in unreadable])}."
        fix = "Have their workspaces add them again, or revoke them with `fullbench reset-key encryption`."
        yield Finding("settings", "encryption key", False, detail, fix)
