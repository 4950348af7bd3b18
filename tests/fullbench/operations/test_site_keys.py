"""None of the site's keys is made, retired or replaced unless someone asks for that."""

import base64
import re

import pytest
from django_q.conf import Conf

from fullbench.errors import Refusal
from fullbench.host import key_files
from fullbench.operations import secret_key
from fullbench.operations.doctor import deployment
from fullbench.operations.models import SecretKeyFingerprint
from fullbench.workspaces import provider_keys
from publishing.models import PublicKey
from publishing.signing import keyring
from tests.support.cli import first_json

OTHER_KEY = base64.b64encode(bytes(range(32))).decode()
NEW_KEY = "A" * 43 + "="
MISHAPS = {
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:20]),
    "emptied": lambda file: file.write_bytes(b""),
    "garbled": lambda file: file.write_bytes(b"\xff\xfe\x00" * 30),
    "removed": lambda file: file.unlink(),
    "replaced": lambda file: file.write_text(OTHER_KEY * (2 if file.name == key_files.SECRET else 1)),
}


@pytest.fixture
def owner(people, settings, tmp_path):
    """An owner of a workspace, on a site that has used each of its three keys."""
    settings.DATA_DIR = tmp_path
    settings.SECRET_KEY_FILE = key_files.path(key_files.SECRET)
    settings.SECRET_KEY = "until the file is made"
    secret_key.load_or_create()
    keyring.signing_key()
    provider_keys.add_key(people.owner, "openai", "made-up-key-0123456789")
    return people.owner


def contents_of_secrets(data_folder):
    return {file.name: file.read_bytes() for file in (data_folder / "secrets").iterdir()}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("name", [key_files.SIGNING, key_files.ENCRYPTION, key_files.SECRET])
def test_a_lost_key_stops_both_a_start_and_its_use_and_is_named(owner, tmp_path, name, mishap):
    use_the_key = {
        key_files.SIGNING: keyring.signing_key,
        key_files.ENCRYPTION: lambda: provider_keys.add_key(owner, "anthropic", "made-up-key-9876543210"),
        key_files.SECRET: secret_key.load_or_create,
    }[name]
    MISHAPS[mishap](key_files.path(name))
    before = contents_of_secrets(tmp_path)
    for step in (deployment.require_keys, use_the_key):
        with pytest.raises(Refusal, match=re.escape(str(key_files.path(name)))):
            step()
    assert contents_of_secrets(tmp_path) == before
    assert list(PublicKey.objects.values_list("retired", flat=True)) == [False]


def test_another_signing_key_in_the_environment_signs_only_after_a_rotation(owner, settings):
    settings.SIGNING_KEY = OTHER_KEY
    with pytest.raises(Refusal, match="FULLBENCH_SIGNING_KEY does not hold the key that this site signs with"):
        keyring.signing_key()
    keyring.rotate()
    assert bytes(keyring.signing_key()) == bytes(range(32))
    assert list(PublicKey.objects.values_list("retired", flat=True)) == [True, False]


def test_another_encryption_key_in_the_environment_stops_a_start(owner, settings):
    key_files.path(key_files.ENCRYPTION).unlink()
    settings.ENCRYPTION_KEYS = [OTHER_KEY]
    with pytest.raises(Refusal, match="FULLBENCH_ENCRYPTION_KEYS does not hold the key"):
        deployment.require_keys()


def test_another_secret_key_in_the_environment_is_accepted_with_one_warning(owner, settings, caplog):
    settings.SECRET_KEY_FILE = None
    settings.SECRET_KEY = OTHER_KEY * 2
    secret_key.load_or_create()
    secret_key.load_or_create()
    assert caplog.text.count("everyone is signed out") == 1


def test_a_site_from_before_fingerprints_keeps_its_secret_key_and_notices_a_lost_one(owner, settings):
    key = settings.SECRET_KEY
    SecretKeyFingerprint.objects.update(fingerprint="")
    key_files.path(key_files.SECRET).unlink()
    with pytest.raises(Refusal, match="is missing"):
        secret_key.load_or_create()
    key_files.path(key_files.SECRET).write_text(key)
    secret_key.load_or_create()
    assert key == settings.SECRET_KEY


def test_wake_ups_are_signed_with_the_secret_key_that_first_use_made(db, settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path
    settings.SECRET_KEY_FILE = tmp_path / "secrets/django.key"
    settings.SECRET_KEY = "until the file is made"
    settings.ONE_MACHINE = True
    monkeypatch.setattr(Conf, "SECRET_KEY", "taken before the file was made")
    secret_key.load_or_create()
    assert settings.SECRET_KEY_FILE.read_text().strip() == Conf.SECRET_KEY


def test_resetting_lost_keys_lets_the_site_start_and_destroys_no_file(owner, tmp_path):
    key_files.path(key_files.ENCRYPTION).write_text("cut")
    key_files.path(key_files.SECRET).write_text("cut too")
    assert secret_key.reset().read_text() == "cut too"
    assert [key.provider for key in provider_keys.revoke_unreadable_keys()] == ["openai"]
    assert [file.read_text() for file in tmp_path.glob("secrets/encryption.key.replaced-*")] == ["cut"]
    deployment.require_keys()


def test_each_malformed_key_is_named_by_the_variable_that_gave_it(monkeypatch, settings):
    settings.SIGNING_KEY = NEW_KEY[1:]
    settings.ENCRYPTION_KEYS = [NEW_KEY[1:], OTHER_KEY]
    monkeypatch.setenv("FULLBENCH_SIGNING_KEY_FILE", "/somewhere")
    monkeypatch.setenv("FULLBENCH_ENCRYPTION_KEYS_FILE", "/somewhere")
    with pytest.raises(Refusal, match=r"The key in \w+SIGNING_KEY_FILE is not .* Key 1 in \w+KEYS_FILE is not"):
        deployment.require_keys()


@pytest.mark.integration
@pytest.mark.parametrize(
    ("command", "variable", "value", "subject"),
    [
        ("web --port 0", "FULLBENCH_SIGNING_KEY", NEW_KEY[:-2], "FULLBENCH_SIGNING_KEY"),
        ("worker", "FULLBENCH_ENCRYPTION_KEYS", f"{NEW_KEY},{OTHER_KEY[1:]}", "Key 2 in FULLBENCH_ENCRYPTION_KEYS"),
    ],
)
def test_a_service_does_not_start_with_a_key_that_was_cut_short(at, command, variable, value, subject):
    with at("installed").background(*command.split(), "--json", **{variable: value}) as process:
        refusal = first_json(process)["error"]
        assert process.wait(60) == 1
    assert refusal["message"] == f"{subject} is not 32 bytes in base64."


@pytest.mark.integration
def test_a_page_is_not_withdrawn_nor_the_site_started_without_the_signing_key(at):
    cli = at("published")
    file = cli.data / "secrets/signing.key"
    file.write_text(file.read_text()[:20])
    assert str(file) in cli.refusal("serve", "--port", 0)["message"]

    file.unlink()
    assert str(file) in cli.refusal("withdraw", "calc")["message"]
    assert not file.exists()
    assert cli.sql("SELECT withdrawn_at FROM publishing_page") == [(None,)]

    assert [key["retired"] for key in cli.json("rotate-key")["keys"]] == [True, False]
    cli.json("withdraw", "calc")


@pytest.mark.slow
@pytest.mark.integration
def test_someone_who_has_lost_a_key_for_good_can_go_on(at):
    cli = at("installed")
    cli.json("key", "openai", stdin="made-up-key-0123456789")
    (cli.data / "secrets/encryption.key").write_text("cut")
    (cli.data / "secrets/django.key").unlink()
    assert "reset-key secret" in cli.refusal("credits")["next"]
    cli.json("reset-key", "secret")
    assert [key["provider"] for key in cli.json("reset-key", "encryption")["revoked"]] == ["openai"]
    assert cli.json("key", "openai", stdin="made-up-key-9876543210")["keys"][0]["last_four"] == "3210"
    assert [file.read_text() for file in cli.data.glob("secrets/encryption.key.replaced-*")] == ["cut"]
