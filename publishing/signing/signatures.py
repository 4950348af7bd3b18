"""Pure functions that sign a document with Ed25519, and check a signature."""

import base64
import hashlib
from typing import Any, Literal

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from fullbench.util.values import Value, canonical_json


class Signature(Value):
    """A signature, with the SHA-256 of what was signed. `value` is in base64."""

    algorithm: Literal["ed25519"]
    key_id: str
    digest: str
    value: str


class Key(Value):
    """A public key, as the keys document lists it. What a retired key signed still verifies."""

    key_id: str
    algorithm: str
    public_key: str
    retired: bool = False


def public_key_of(key: SigningKey) -> Key:
    public = bytes(key.verify_key)
    key_id = hashlib.sha256(public).hexdigest()[:16]
    return Key(key_id=key_id, algorithm="ed25519", public_key=base64.b64encode(public).decode())


def sign(snapshot: dict[str, Any], key: SigningKey) -> dict[str, Any]:
    """Returns the signed document: the snapshot, with a signature of its canonical JSON."""
    content = canonical_json(snapshot)
    signature = Signature(
        algorithm="ed25519",
        key_id=public_key_of(key).key_id,
        digest=hashlib.sha256(content).hexdigest(),
        value=base64.b64encode(key.sign(content).signature).decode(),
    )
    return {"signature": signature.as_json(), "snapshot": snapshot}


def is_signed_by(content: bytes, signature: Signature, key: Key) -> bool:
    """Returns True if the key made this signature for this content. A malformed key or signature gives False."""
    try:
        value = base64.b64decode(signature.value, validate=True)
        VerifyKey(base64.b64decode(key.public_key, validate=True)).verify(content, value)
    except (ValueError, TypeError, CryptoError):
        return False
    # Base64 has spare bits, and a changed one must not go unnoticed.
    return key.algorithm == signature.algorithm and base64.b64encode(value).decode() == signature.value
