"""Secrets at rest. The first encryption key seals, and any of them opens, so that one can be replaced."""

import base64
import secrets
from contextlib import suppress

from django.conf import settings
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import key_files, storage
from fullbench.util import env_vars
from fullbench.workspaces.models import ProviderKey

_VARIABLE = "FULLBENCH_ENCRYPTION_KEYS"
_IF_LOST = NextStep(
    "If it is lost for good, reset it, which revokes the keys that it encrypted.", "fullbench reset-key encryption"
)


def seal(secret: str, owner: str) -> bytes:
    """It opens only for the same `owner`, so it cannot be copied to another's row."""
    return bytes(_boxes_for_sealing()[0].encrypt(secret.encode(), owner.encode()))


def unseal(sealed: bytes, owner: str) -> str | None:
    return _opened(_boxes(), sealed, owner)


def owner_of(workspace_id: int, provider: str) -> str:
    """Returns the text that is sealed in with a provider's key, so that it does not open in another row."""
    return f"{workspace_id} {provider}"


def require_right_key() -> None:
    """Refuses an encryption key that is malformed, has gone, or opens none of the stored provider keys."""
    boxes = _boxes()
    stored = ProviderKey.objects.filter(revoked_at=None)
    if boxes and stored.exists() and not any(_opens(boxes, key) for key in stored):
        step = "Give it the site's key." if settings.ENCRYPTION_KEYS else key_files.PUT_BACK
        message = f"{_place()} does not hold the key that this site's provider keys are encrypted with."
        raise Refusal(Code.BAD_SETTING, message, step, _IF_LOST)


def unreadable_keys() -> list[ProviderKey]:
    """Returns the stored provider keys that this host cannot decrypt."""
    boxes = _boxes()
    return [key for key in ProviderKey.objects.filter(revoked_at=None) if not _opens(boxes, key)]


def add_key() -> None:
    """Puts a new key first, unless the operator gives them in the environment."""
    if settings.S3_URL and not settings.ENCRYPTION_KEYS:
        step = "Put a new key before the old in FULLBENCH_ENCRYPTION_KEYS on every host, and run this again."
        raise Refusal(Code.KEY_IN_ENVIRONMENT, "A new key in this host's file would be unknown to the others.", step)
    require_right_key()
    if not settings.ENCRYPTION_KEYS:
        _write([_new_key(), *_keys()])


def drop_old_keys() -> None:
    if not settings.ENCRYPTION_KEYS:
        _write(_keys()[:1])


def replace_unusable_file() -> None:
    """Makes a new key if the file has gone or is malformed. A malformed file is kept, under another name."""
    with suppress(Refusal):
        _boxes()
        return
    if not settings.ENCRYPTION_KEYS:
        key_files.require_one_host(_VARIABLE)
        key_files.set_aside(key_files.ENCRYPTION)
        _write([_new_key()])


def _opens(boxes: list[Aead], key: ProviderKey) -> bool:
    return _opened(boxes, bytes(key.sealed), owner_of(key.workspace_id, key.provider)) is not None


def _opened(boxes: list[Aead], sealed: bytes, owner: str) -> str | None:
    for box in boxes:
        with suppress(CryptoError):
            return box.decrypt(sealed, owner.encode()).decode()
    return None


def _boxes_for_sealing() -> list[Aead]:
    require_right_key()
    if not _keys():
        key_files.create(key_files.ENCRYPTION, _new_key(), _VARIABLE)
    return _boxes()


def _boxes() -> list[Aead]:
    try:
        return [Aead(base64.b64decode(key, validate=True)) for key in _keys()]
    except ValueError as error:
        steps = [key_files.COPY_AGAIN] if settings.ENCRYPTION_KEYS else [key_files.PUT_BACK, _IF_LOST]
        message = f"{_place()} holds something other than keys of 32 bytes in base64."
        raise Refusal(Code.BAD_SETTING, message, *steps) from error


def _keys() -> list[str]:
    """Returns the keys, the newest first. There are none until the first provider key is stored."""
    in_file = key_files.read(key_files.ENCRYPTION)
    if settings.ENCRYPTION_KEYS:
        # A data folder from before they were given still has its own. It must not spoil those that were given.
        return [*settings.ENCRYPTION_KEYS, *filter(_is_well_formed, (in_file or "").split())]
    if in_file is not None:
        return in_file.split() or [""]
    if ProviderKey.objects.exists():
        message = f"The encryption key's file {_place()} is missing, and {_VARIABLE} is not set."
        raise Refusal(Code.BAD_SETTING, message, key_files.PUT_BACK, _IF_LOST)
    return []


def _is_well_formed(key: str) -> bool:
    with suppress(ValueError):
        return len(base64.b64decode(key, validate=True)) == Aead.KEY_SIZE
    return False


def _write(keys: list[str]) -> None:
    storage.write_atomically(key_files.path(key_files.ENCRYPTION), "\n".join(keys).encode())


def _place() -> str:
    return (
        env_vars.source_variable(_VARIABLE) if settings.ENCRYPTION_KEYS else str(key_files.path(key_files.ENCRYPTION))
    )


def _new_key() -> str:
    return base64.b64encode(secrets.token_bytes(Aead.KEY_SIZE)).decode()
