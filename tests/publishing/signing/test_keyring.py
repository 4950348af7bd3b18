"""The site's signing key, and its rotation."""

from publishing.signing import keyring
from tests.publishing.helpers import refusal_of


def test_rotating_changes_the_signing_key(db, own_secrets):
    old_key = keyring.signing_key()
    keyring.rotate()
    assert bytes(keyring.signing_key()) != bytes(old_key)


def test_a_retired_key_signs_no_more(db, own_secrets, settings):
    keyring.signing_key()
    old_seed = (settings.DATA_DIR / "secrets/signing.key").read_text()
    keyring.rotate()
    settings.SIGNING_KEY = old_seed
    assert "is retired" in refusal_of(keyring.signing_key).message
