"""Provider keys are stored encrypted, never repeated, and survive a change of the encryption key."""

import base64

import pytest

from fullbench.errors import Refusal
from fullbench.workspaces import encryption, provider_keys
from fullbench.workspaces.models import ProviderKey

pytestmark = pytest.mark.usefixtures("own_secrets")

KEY = "made-up-key-0123456789"
OLDER_KEY = "made-up-and-older"


@pytest.mark.parametrize(
    "pasted",
    [
        "{}",
        " {}\r\n",
        "\ufeff{}",
        '"{}"',
        "export OPENAI_API_KEY='{}'\n",
        "Bearer {}",
        "“{}”",
        "`{}`",
        "{},",
        "api_key={};",
        '"apiKey": "{}",',
    ],
)
def test_a_key_as_people_paste_it_is_stored_encrypted(people, pasted):
    provider_keys.add_key(people.owner, " OpenAI", pasted.format(KEY))
    stored = ProviderKey.objects.get()
    assert provider_keys.decrypt_key(stored) == KEY
    assert str(stored) == "openai key …6789"
    assert KEY[:-4].encode() not in bytes(stored.sealed)


@pytest.mark.parametrize("text", ["", "short", f"{KEY}\n{KEY}", f"{KEY}é", f"sk-ant-{KEY}", "sk-proj-abcdef...wxyz"])
def test_a_bad_key_is_refused_without_being_repeated_and_the_old_one_stays(people, text):
    provider_keys.add_key(people.owner, "openai", OLDER_KEY)
    with pytest.raises(Refusal) as raised:
        provider_keys.add_key(people.owner, "openai", text)
    assert raised.value.code == "bad_key"
    assert KEY not in str(raised.value)
    assert provider_keys.decrypt_key(provider_keys.find_key(people.owner.workspace, "openai")) == OLDER_KEY


def test_replacing_or_revoking_a_key_erases_it(people):
    provider_keys.add_key(people.owner, "openai", OLDER_KEY)
    provider_keys.add_key(people.owner, "openai", KEY)
    provider_keys.revoke_key(people.owner, "openai")
    assert [bytes(key.sealed) for key in ProviderKey.objects.all()] == [b"", b""]


def test_a_member_can_neither_add_nor_revoke_a_key_and_another_workspace_has_none(people):
    provider_keys.add_key(people.owner, "openai", KEY)
    with pytest.raises(Refusal, match="role of owner"):
        provider_keys.add_key(people.member, "openai", KEY)
    with pytest.raises(Refusal, match="role of owner"):
        provider_keys.revoke_key(people.member, "openai")
    assert provider_keys.find_key(people.outsider.workspace, "openai") is None


def test_a_limit_outlasts_its_key_and_can_be_changed_without_one(people):
    provider_keys.add_key(people.owner, "openai", OLDER_KEY, 500)
    assert provider_keys.add_key(people.owner, "openai", KEY).limit_microdollars == 500
    provider_keys.set_key_limit(people.owner, "openai", None)
    stored = provider_keys.find_key(people.owner.workspace, "openai")
    assert stored.limit_microdollars is None
    assert provider_keys.decrypt_key(stored) == KEY


def test_a_key_that_is_copied_to_another_workspace_cannot_be_decrypted(people):
    stored = provider_keys.add_key(people.owner, "openai", KEY)
    stored.workspace = people.outsider.workspace
    with pytest.raises(Refusal, match="cannot be decrypted"):
        provider_keys.decrypt_key(stored)


def test_rotation_retires_the_old_encryption_key_and_survives_being_interrupted(people, tmp_path):
    before_rotation = provider_keys.add_key(people.owner, "openai", KEY)
    # This is as far as an interrupted rotation gets.
    encryption.add_key()
    assert provider_keys.decrypt_key(before_rotation) == KEY

    assert provider_keys.rotate_encryption() == 1
    key_file = tmp_path / "secrets/encryption.key"
    assert len(key_file.read_text().split()) == 1
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert provider_keys.decrypt_key(ProviderKey.objects.get()) == KEY
    with pytest.raises(Refusal, match="cannot be decrypted"):
        provider_keys.decrypt_key(before_rotation)


def test_a_rotation_to_a_malformed_key_is_refused_though_nothing_is_stored(people, settings):
    settings.ENCRYPTION_KEYS = ["cut-short"]
    with pytest.raises(Refusal, match="something other than keys"):
        provider_keys.rotate_encryption()


def test_an_operator_rotates_keys_that_come_from_the_environment(people, settings):
    old = base64.b64encode(b"\1" * 32).decode()
    new = base64.b64encode(b"\2" * 32).decode()
    settings.ENCRYPTION_KEYS = [old]
    provider_keys.add_key(people.owner, "openai", KEY)
    settings.ENCRYPTION_KEYS = [new, old]
    provider_keys.rotate_encryption()
    settings.ENCRYPTION_KEYS = [new]
    assert provider_keys.decrypt_key(ProviderKey.objects.get()) == KEY
