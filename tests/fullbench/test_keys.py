import base64

import pytest

from fullbench.errors import Refusal
from fullbench.workspaces import encryption, provider_keys
from fullbench.workspaces.models import ProviderKey

KEY = "made-up-key-0123456789"


@pytest.fixture(autouse=True)
def own_secrets(settings, tmp_path):
    settings.DATA_DIR = tmp_path


@pytest.mark.parametrize(
    "form",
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
def test_a_key_as_people_paste_it_is_stored_encrypted(people, form):
    key = ProviderKey.objects.get(pk=provider_keys.add_key(people.owner, " OpenAI", form.format(KEY)).pk)
    assert (provider_keys.decrypt_key(key), str(key), KEY[:-4].encode() in bytes(key.sealed)) == (
        KEY,
        "openai key …6789",
        False,
    )


@pytest.mark.parametrize("text", ["", "short", f"{KEY}\n{KEY}", f"{KEY}é", f"sk-ant-{KEY}", "sk-proj-abcdef...wxyz"])
def test_what_is_no_key_of_that_provider_s_is_refused_unrepeated_and_the_old_one_stays(people, text):
    provider_keys.add_key(people.owner, "openai", "made-up-and-older")
    with pytest.raises(Refusal) as refused:
        provider_keys.add_key(people.owner, "openai", text)
    assert (refused.value.code, KEY in str(refused.value)) == ("bad_key", False)
    assert provider_keys.decrypt_key(provider_keys.find_key(people.owner.workspace, "openai")) == "made-up-and-older"


def test_replacing_or_revoking_erases_and_a_member_may_do_neither(people):
    for text in ("made-up-and-older", KEY):
        provider_keys.add_key(people.owner, "openai", text)
    for act in (
        lambda: provider_keys.add_key(people.member, "openai", KEY),
        lambda: provider_keys.revoke_key(people.member, "openai"),
    ):
        with pytest.raises(Refusal, match="role of owner"):
            act()
    assert provider_keys.find_key(people.outsider.workspace, "openai") is None
    provider_keys.revoke_key(people.owner, "openai")
    assert [bytes(key.sealed) for key in ProviderKey.objects.all()] == [b"", b""]


def test_a_limit_outlasts_its_key_and_changes_without_one(people):
    provider_keys.add_key(people.owner, "openai", "made-up-and-older", 500)
    assert provider_keys.add_key(people.owner, "openai", KEY).limit_microdollars == 500
    provider_keys.set_key_limit(people.owner, "openai", None)
    key = provider_keys.find_key(people.owner.workspace, "openai")
    assert (provider_keys.decrypt_key(key), key.limit_microdollars) == (KEY, None)


def test_a_key_copied_into_another_workspace_s_row_does_not_open(people):
    key = provider_keys.add_key(people.owner, "openai", KEY)
    key.workspace = people.outsider.workspace
    with pytest.raises(Refusal, match="cannot be decrypted"):
        provider_keys.decrypt_key(key)


def test_rotation_retires_the_old_encryption_key_and_survives_being_cut_short(people, tmp_path):
    before, file = provider_keys.add_key(people.owner, "openai", KEY), tmp_path / "secrets/encryption.key"
    encryption.add_key()
    assert provider_keys.decrypt_key(before) == KEY
    assert (provider_keys.rotate_encryption(), len(file.read_text().split()), file.stat().st_mode & 0o777) == (
        1,
        1,
        0o600,
    )
    assert provider_keys.decrypt_key(ProviderKey.objects.get()) == KEY
    with pytest.raises(Refusal, match="cannot be decrypted"):
        provider_keys.decrypt_key(before)


def test_a_rotation_to_a_malformed_key_is_refused_though_nothing_is_stored(people, settings):
    settings.ENCRYPTION_KEYS = ["cut-short"]
    with pytest.raises(Refusal, match="something other than keys"):
        provider_keys.rotate_encryption()


def test_an_operator_rotates_keys_that_come_from_the_environment(people, settings):
    old, new = (base64.b64encode(bytes([byte]) * 32).decode() for byte in (1, 2))
    settings.ENCRYPTION_KEYS = [old]
    provider_keys.add_key(people.owner, "openai", KEY)
    settings.ENCRYPTION_KEYS = [new, old]
    provider_keys.rotate_encryption()
    settings.ENCRYPTION_KEYS = [new]
    assert provider_keys.decrypt_key(ProviderKey.objects.get()) == KEY
