"""Encrypts the stored provider keys, and looks after the encryption keys that do so.

The encryption keys come from FULLBENCH_ENCRYPTION_KEYS or from a file in the data folder. The first one encrypts and
any of them decrypts, so that a key can be replaced without a moment in which something cannot be read.
"""

import base64
import secrets
from contextlib import AbstractContextManager, suppress

from django.conf import settings
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import caches, key_files, storage
from fullbench.util import env_vars
from fullbench.workspaces.models import ProviderKey

_VARIABLE = "FULLBENCH_ENCRYPTION_KEYS"
_IF_LOST = NextStep(
    "If it is lost for good, reset it, which revokes the keys that it encrypted.", "fullbench reset-key encryption"
)


def encrypt(secret: str, workspace_id: int, provider: str) -> bytes:
    """Encrypts a provider key for one workspace and provider. The first call on a site creates the encryption key."""
    require_right_key()
    if not _encryption_keys():
        key_files.create(key_files.ENCRYPTION, _new_key(), _VARIABLE)
    newest = _ciphers()[0]
    return bytes(newest.encrypt(secret.encode(), _associated_data(workspace_id, provider)))


def decrypt(key: ProviderKey) -> str | None:
    """Returns the text of a stored provider key, or None if no encryption key can decrypt it."""
    return _decrypt_with(_ciphers(), key)


def lock() -> AbstractContextManager[None]:
    """Returns the lock that keeps a provider key from being stored while the encryption keys are being changed."""
    return caches.locked(settings.DATA_DIR / "encryption")


def require_right_key() -> None:
    """Refuses an encryption key that is malformed, is missing, or decrypts none of the stored provider keys."""
    ciphers = _ciphers()
    stored = ProviderKey.objects.filter(revoked_at=None)
    if ciphers and stored.exists() and all(_decrypt_with(ciphers, key) is None for key in stored):
        step = "Give it the site's key." if settings.ENCRYPTION_KEYS else key_files.PUT_BACK
        message = f"{_source_of_keys()} does not hold the key that this site's provider keys are encrypted with."
        raise Refusal(Code.BAD_SETTING, message, step, _IF_LOST)


def unreadable_keys() -> list[ProviderKey]:
    """Returns the stored provider keys that this host cannot decrypt."""
    ciphers = _ciphers()
    return [key for key in ProviderKey.objects.filter(revoked_at=None) if _decrypt_with(ciphers, key) is None]


def add_key() -> None:
    """Generates a new encryption key and puts it first in the key file, so that it is used for encrypting from now on.

    Generates nothing if the encryption keys come from FULLBENCH_ENCRYPTION_KEYS. Refuses if the site uses an S3 bucket
    without that variable, or if the present encryption key is missing or wrong.
    """
    if settings.S3_URL and not settings.ENCRYPTION_KEYS:
        step = "Put a new key before the old in FULLBENCH_ENCRYPTION_KEYS on every host, and run this again."
        raise Refusal(Code.KEY_IN_ENVIRONMENT, "A new key in this host's file would be unknown to the others.", step)
    require_right_key()
    if not settings.ENCRYPTION_KEYS:
        _write_key_file([_new_key(), *_encryption_keys()])


def drop_old_keys() -> None:
    """Removes all but the newest encryption key from the key file. Does nothing if FULLBENCH_ENCRYPTION_KEYS is set."""
    if not settings.ENCRYPTION_KEYS:
        _write_key_file(_encryption_keys()[:1])


def replace_unusable_file() -> None:
    """Writes a new encryption key file if the existing file is malformed, or is missing although it has been used.

    A malformed file is renamed and kept. Does nothing if FULLBENCH_ENCRYPTION_KEYS is set.
    """
    with suppress(Refusal):
        _ciphers()
        return
    if not settings.ENCRYPTION_KEYS:
        key_files.require_one_host(_VARIABLE)
        key_files.set_aside(key_files.ENCRYPTION)
        _write_key_file([_new_key()])


def _associated_data(workspace_id: int, provider: str) -> bytes:
    """Returns the associated data that binds an encrypted provider key to its workspace and provider.

    A ciphertext that is copied to a different workspace or provider therefore cannot be decrypted.
    """
    return f"{workspace_id} {provider}".encode()


def _decrypt_with(ciphers: list[Aead], key: ProviderKey) -> str | None:
    for cipher in ciphers:
        with suppress(CryptoError):
            return cipher.decrypt(bytes(key.sealed), _associated_data(key.workspace_id, key.provider)).decode()
    return None


def _ciphers() -> list[Aead]:
    try:
        return [Aead(base64.b64decode(key, validate=True)) for key in _encryption_keys()]
    except ValueError as error:
        steps = [key_files.COPY_AGAIN] if settings.ENCRYPTION_KEYS else [key_files.PUT_BACK, _IF_LOST]
        message = f"{_source_of_keys()} holds something other than keys of 32 bytes in base64."
        raise Refusal(Code.BAD_SETTING, message, *steps) from error


def _encryption_keys() -> list[str]:
    """Returns the keys that encrypt provider keys, newest first, from FULLBENCH_ENCRYPTION_KEYS and the key file.

    The list is empty on a site that has neither and has never stored a provider key. Refuses if the site has neither
    but has stored a provider key.
    """
    file_text = key_files.read(key_files.ENCRYPTION)
    if settings.ENCRYPTION_KEYS:
        # A data folder that is older than the variable still has its own key. A damaged one must not spoil the rest.
        return [*settings.ENCRYPTION_KEYS, *filter(_is_well_formed, (file_text or "").split())]
    if file_text is not None:
        # An emptied file counts as one malformed key, and not as a site that has none yet.
        return file_text.split() or [""]
    if ProviderKey.objects.exists():
        message = f"The encryption key's file {_source_of_keys()} is missing, and {_VARIABLE} is not set."
        raise Refusal(Code.BAD_SETTING, message, key_files.PUT_BACK, _IF_LOST)
    return []


def _is_well_formed(key: str) -> bool:
    with suppress(ValueError):
        return len(base64.b64decode(key, validate=True)) == Aead.KEY_SIZE
    return False


def _write_key_file(keys: list[str]) -> None:
    storage.write_atomically(key_files.path(key_files.ENCRYPTION), "\n".join(keys).encode())


def _source_of_keys() -> str:
    if settings.ENCRYPTION_KEYS:
        return env_vars.source_variable(_VARIABLE)
    return str(key_files.path(key_files.ENCRYPTION))


def _new_key() -> str:
    return base64.b64encode(secrets.token_bytes(Aead.KEY_SIZE)).decode()
