"""Creates and checks Django's secret key, which signs sessions and the links in mail.

The database keeps a fingerprint of the key, so that a lost or changed one is noticed.
"""

import secrets
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.utils.crypto import salted_hmac
from django_q.conf import Conf

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.hooks import Finding
from fullbench.host import key_files
from fullbench.operations.models import SecretKeyFingerprint
from fullbench.util.notices import warn

_VARIABLE = "FULLBENCH_SECRET_KEY"
# This is Django's own minimum. The keys that Fullbench makes are longer.
_MIN_LENGTH = 50
_IF_LOST = NextStep("If it is lost for good, reset it, which signs everyone out.", "fullbench reset-key secret")


def require_source() -> None:
    """Refuses if Django's secret key is in neither the environment nor a file, on a site that uses an S3 bucket.

    Machines that share a bucket must all have the same secret key, so none may generate its own.
    """
    if settings.SECRET_KEY_FILE and key_files.read(key_files.SECRET) is None:
        key_files.require_one_host(_VARIABLE)


def load_or_create() -> None:
    """Loads Django's secret key. On a new site whose environment supplies no key, creates the key's file first.

    Refuses if the file holds a different key than the site last used. A new key in the environment is accepted with a
    warning, since that is the documented way to change the key.

    The fingerprint of the key in use is then stored in the database.
    """
    recorded = _recorded_fingerprint()
    if settings.SECRET_KEY_FILE:
        if recorded is None and key_files.read(key_files.SECRET) is None:
            _create_key_file()
        _activate(_read_key_file(recorded))
    elif recorded and recorded not in map(_fingerprint, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]):
        warn(
            f"{_VARIABLE} is not the key that this site last used, so everyone is signed out. "
            "To keep their sessions, add the earlier key to FULLBENCH_OLD_SECRET_KEYS."
        )
    if recorded != _fingerprint(settings.SECRET_KEY):
        _record_fingerprint(settings.SECRET_KEY)


def check_key_file() -> Iterator[Finding]:
    """Yields a `doctor` finding if the file of Django's secret key is missing, is truncated, or holds the wrong key."""
    recorded = _recorded_fingerprint()
    if not settings.SECRET_KEY_FILE or recorded is None:
        return
    try:
        _read_key_file(recorded)
    except Refusal as refusal:
        yield Finding("settings", "secret key", False, refusal.message, refusal.terminal_advice)


def reset() -> Path | None:
    """Generates a new Django secret key in place of a lost key, which signs everyone out.

    Any existing key file is renamed and kept. Returns that file's new path, or None if there was no file. Refuses if
    the key comes from the environment, or if the site uses an S3 bucket.
    """
    if not settings.SECRET_KEY_FILE:
        step = "Set that to a new key, from `openssl rand -base64 48`, and restart every host."
        raise Refusal(Code.KEY_IN_ENVIRONMENT, f"The secret key comes from {_VARIABLE}.", step)
    key_files.require_one_host(_VARIABLE)
    old_file = key_files.set_aside(key_files.SECRET)
    _activate(_create_key_file())
    _record_fingerprint(settings.SECRET_KEY)
    return old_file


def _create_key_file() -> str:
    return key_files.create(key_files.SECRET, secrets.token_urlsafe(50), _VARIABLE)


def _activate(key: str) -> None:
    # django-q2 signs wake-ups with its own copy of the key, which it may have taken before the file was made.
    settings.SECRET_KEY = Conf.SECRET_KEY = key


def _read_key_file(recorded_fingerprint: str | None) -> str:
    key = key_files.read(key_files.SECRET)
    if key is None:
        problem = f"is missing, and {_VARIABLE} is not set"
    elif recorded_fingerprint == _fingerprint(key):
        return key
    elif len(key) < _MIN_LENGTH:
        problem = "has been cut short"
    elif recorded_fingerprint:
        problem = "does not hold the key that this site has been using"
    else:
        return key
    message = f"The secret key's file {key_files.path(key_files.SECRET)} {problem}."
    raise Refusal(Code.BAD_SETTING, message, key_files.PUT_BACK, _IF_LOST)


def _recorded_fingerprint() -> str | None:
    """Returns the fingerprint of Django's secret key that the database has stored.

    Returns None on a new site, and "" on a site that was installed before Fullbench stored fingerprints.
    """
    return SecretKeyFingerprint.objects.values_list("fingerprint", flat=True).first()


def _record_fingerprint(key: str) -> None:
    SecretKeyFingerprint.objects.update_or_create(pk=1, defaults={"fingerprint": _fingerprint(key)})


def _fingerprint(key: str) -> str:
    return salted_hmac("fullbench.secret_key", "fingerprint", secret=key, algorithm="sha256").hexdigest()
