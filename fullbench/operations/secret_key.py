"""Django's secret key, which signs sessions and the links in mail. The database keeps a fingerprint of it."""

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
# Django's own least length. The keys that Fullbench makes are longer.
_LEAST_LENGTH = 50
_IF_LOST = NextStep("If it is lost for good, reset it, which signs everyone out.", "fullbench reset-key secret")


def require_source() -> None:
    """Refuses to go on with no key on a host that may not make one."""
    if settings.SECRET_KEY_FILE and key_files.read(key_files.SECRET) is None:
        key_files.require_one_host(_VARIABLE)


def settle() -> None:
    """Makes the key on first use, and afterwards refuses a file that does not hold it.

    A new key in the environment is the documented way to change it, so that is taken, with a warning.
    """
    recorded = _recorded()
    if settings.SECRET_KEY_FILE:
        if recorded is None and key_files.read(key_files.SECRET) is None:
            key_files.create(key_files.SECRET, _new_key(), _VARIABLE)
        _use(_from_file(recorded))
    elif recorded and recorded not in map(_fingerprint, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]):
        warn(
            f"{_VARIABLE} is not the key that this site last used, so everyone is signed out. "
            "To keep their sessions, add the earlier key to FULLBENCH_OLD_SECRET_KEYS."
        )
    if recorded != _fingerprint(settings.SECRET_KEY):
        _record(settings.SECRET_KEY)


def examine() -> Iterator[Finding]:
    recorded = _recorded()
    if not settings.SECRET_KEY_FILE or recorded is None:
        return
    try:
        _from_file(recorded)
    except Refusal as refusal:
        yield Finding("settings", "secret key", False, refusal.message, refusal.terminal_advice)


def reset() -> Path | None:
    """Makes a new key in the place of a lost one. Returns where the file that was there has been put, if any."""
    if not settings.SECRET_KEY_FILE:
        step = "Set that to a new key, from `openssl rand -base64 48`, and restart every host."
        raise Refusal(Code.KEY_IN_ENVIRONMENT, f"The secret key comes from {_VARIABLE}.", step)
    key_files.require_one_host(_VARIABLE)
    kept = key_files.set_aside(key_files.SECRET)
    _use(key_files.create(key_files.SECRET, _new_key(), _VARIABLE))
    _record(settings.SECRET_KEY)
    return kept


def _use(key: str) -> None:
    """django-q2 signs wake-ups with a copy of the key, which it took before the file may have been made."""
    settings.SECRET_KEY = Conf.SECRET_KEY = key


def _from_file(recorded: str | None) -> str:
    key = key_files.read(key_files.SECRET)
    if key is None:
        cause = f"is missing, and {_VARIABLE} is not set"
    elif recorded and recorded == _fingerprint(key):
        return key
    elif len(key) < _LEAST_LENGTH:
        cause = "has been cut short"
    elif recorded:
        cause = "does not hold the key that this site has been using"
    else:
        return key
    message = f"The secret key's file {key_files.path(key_files.SECRET)} {cause}."
    raise Refusal(Code.BAD_SETTING, message, key_files.PUT_BACK, _IF_LOST)


def _recorded() -> str | None:
    return SecretKeyFingerprint.objects.values_list("fingerprint", flat=True).first()


def _record(key: str) -> None:
    SecretKeyFingerprint.objects.update_or_create(pk=1, defaults={"fingerprint": _fingerprint(key)})


def _fingerprint(key: str) -> str:
    return salted_hmac("fullbench.secret_key", "fingerprint", secret=key, algorithm="sha256").hexdigest()


def _new_key() -> str:
    return secrets.token_urlsafe(50)
