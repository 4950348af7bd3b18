"""This site's signing key, and the keys document."""

import base64
import secrets
from pathlib import Path
from typing import Any

from django.conf import settings
from nacl.signing import SigningKey

from fullbench import install
from fullbench.refusal import Refusal
from publishing import signatures
from publishing.models import PublicKey
from publishing.signatures import Key

KEYS_PATH = ".well-known/fullbench-benchmark-keys.json"


def signing_key() -> SigningKey:
    """Made on first use. Its public half is on record before it signs anything."""
    path = settings.DATA_DIR / "secrets" / "signing.key"
    seed = settings.SIGNING_KEY or install.kept_secret(path, base64.b64encode(secrets.token_bytes(32)).decode())
    try:
        key = SigningKey(base64.b64decode(seed, validate=True))
    except ValueError as error:
        where = "FULLBENCH_SIGNING_KEY" if settings.SIGNING_KEY else path
        raise Refusal("bad_setting", f"{where} is not 32 bytes in base64.", "Restore it from your backup.") from error
    public = signatures.public_half(key)
    if PublicKey.objects.get_or_create(key_id=public.key_id, defaults={"public_key": public.public_key})[1]:
        PublicKey.objects.exclude(key_id=public.key_id).update(retired=True)
    return key


def keys_document() -> dict[str, Any]:
    keys = (
        Key(key_id=key.key_id, algorithm="ed25519", public_key=key.public_key, retired=key.retired)
        for key in PublicKey.objects.all()
    )
    return {"keys": [key.as_json() for key in keys]}


def keys_file() -> Path:
    """A copy of the keys document, for verifying on this machine with no server and no database."""
    return Path(settings.DATA_DIR) / "published" / "keys.json"
