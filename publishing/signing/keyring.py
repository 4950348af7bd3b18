"""Loads and rotates this site's signing key, and builds the document that lists its public keys."""

import base64
import json
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from nacl.signing import SigningKey

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.hooks import Finding
from fullbench.host import key_files, storage
from fullbench.util import env_vars
from publishing.models import PublicKey
from publishing.signing import signatures
from publishing.signing.signatures import Key

KEYS_PATH = ".well-known/fullbench-benchmark-keys.json"
_VARIABLE = "FULLBENCH_SIGNING_KEY"


def signing_key() -> SigningKey:
    """Returns the site's secret Ed25519 signing key, from FULLBENCH_SIGNING_KEY or else from its key file.

    If the site has never had a key, this creates the key file, and records the public key in the database. Refuses if
    the key is missing or retired, or is not the key that the site has recorded. Only `rotate` changes it.
    """
    if key := _load_key():
        _record_first_key(key)
        return key
    key_files.create(key_files.SIGNING, _new_seed(), _VARIABLE)
    return signing_key()


def check_signing_key() -> Iterator[Finding]:
    """Yields a `fullbench doctor` finding if this machine's signing key is missing, retired or not the site's key.

    It yields nothing if the site has never had a key, and it creates and records nothing.
    """
    try:
        _load_key()
    except Refusal as refusal:
        yield Finding("settings", "signing key", False, refusal.message, refusal.terminal_advice)


def rotate() -> Key:
    """Retires the site's signing key, and returns the public key of its replacement.

    The old secret key is destroyed. Its public key stays in the keys document, so what it signed still verifies. If the
    site reads its key from an environment variable, that variable must be set to the new key first.
    """
    seed = settings.SIGNING_KEY
    if not (seed or settings.S3_URL):
        seed = _new_seed()
        storage.write_atomically(key_files.path(key_files.SIGNING), seed.encode())
    elif not seed or _is_recorded(seed):
        message = f"The signing key comes from {_VARIABLE}, which is not new."
        raise Refusal(
            Code.KEY_IN_ENVIRONMENT, message, "Set that to 32 new random bytes in base64, and run this again."
        )
    key = signatures.public_key_of(_parse_seed(seed))
    with transaction.atomic():
        PublicKey.objects.update(retired=True)
        PublicKey.objects.create(key_id=key.key_id, public_key=key.public_key)
    write_keys_file()
    return key


def keys_document() -> dict[str, Any]:
    """Returns the JSON object `{"keys": [...]}` that lists this site's public signing keys, including retired keys."""
    keys = (
        Key(key_id=key.key_id, algorithm="ed25519", public_key=key.public_key, retired=key.retired)
        for key in PublicKey.objects.all()
    )
    return {"keys": [key.as_json() for key in keys]}


def keys_file() -> Path:
    """Returns the path of `published/keys.json` in the data folder, a copy of the site's public signing keys.

    `fullbench verify` reads that file to check documents on this machine with no server or database.
    """
    return Path(settings.DATA_DIR) / "published" / "keys.json"


def write_keys_file() -> Path:
    storage.write_atomically(keys_file(), json.dumps(keys_document(), indent=2).encode())
    return keys_file()


def _load_key() -> SigningKey | None:
    """Returns the signing key from this machine's environment or key file, or None if the site has never had a key.

    Refuses if the key is missing or retired, or is not the one that the site has recorded.
    """
    # This is read first, since the key's file is written before its row.
    recorded = list(PublicKey.objects.all())
    seed = settings.SIGNING_KEY or key_files.read(key_files.SIGNING)
    if seed is None:
        if recorded:
            raise _unusable_key(f"The signing key's file {_key_location()} is missing, and {_VARIABLE} is not set.")
        return None
    key = _parse_seed(seed)
    key_id = signatures.public_key_of(key).key_id
    row = next((row for row in recorded if row.key_id == key_id), None)
    if row and row.retired:
        raise _unusable_key(f"{_key_location()} holds the key {key_id}, which is retired and signs no more.")
    if recorded and not row:
        raise _unusable_key(f"{_key_location()} does not hold the key that this site signs with.")
    return key


def _record_first_key(key: SigningKey) -> None:
    """Saves the public half of a signing key in the database, unless the site has already recorded any key."""
    if not PublicKey.objects.exists():
        public = signatures.public_key_of(key)
        PublicKey.objects.get_or_create(key_id=public.key_id, defaults={"public_key": public.public_key})


def _parse_seed(seed: str) -> SigningKey:
    try:
        return SigningKey(base64.b64decode(seed, validate=True))
    except ValueError as error:
        message = f"{_key_location()} is not 32 bytes in base64."
        if settings.SIGNING_KEY:
            raise Refusal(Code.BAD_SETTING, message, key_files.COPY_AGAIN) from error
        raise _unusable_key(message) from error


def _is_recorded(seed: str) -> bool:
    key_id = signatures.public_key_of(_parse_seed(seed)).key_id
    return PublicKey.objects.filter(key_id=key_id).exists()


def _unusable_key(message: str) -> Refusal:
    if settings.SIGNING_KEY:
        rotate = NextStep("To change to a new key, set it to that and rotate the key.", "fullbench rotate-key")
        return Refusal(Code.BAD_SETTING, message, "Give it the site's key.", rotate)
    rotate = NextStep("If it is lost for good, sign with a new one.", "fullbench rotate-key")
    return Refusal(Code.BAD_SETTING, message, key_files.PUT_BACK, rotate)


def _key_location() -> str:
    """Returns the name of the environment variable, or the path of the file, that holds the site's signing key."""
    return env_vars.source_variable(_VARIABLE) if settings.SIGNING_KEY else str(key_files.path(key_files.SIGNING))


def _new_seed() -> str:
    return base64.b64encode(secrets.token_bytes(32)).decode()
