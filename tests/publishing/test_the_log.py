"""`verify` against an exported site, which each test then changes as a dishonest operator could: with the real key."""

import json
import shutil
from types import SimpleNamespace

import pytest
from nacl.signing import SigningKey

from fullbench.errors import Refusal
from publishing.actions import visibility
from publishing.public import static_export
from publishing.signing import keyring, signatures
from publishing.snapshot import log_entries
from publishing.verify import audits
from publishing.verify.targets import Target
from tests.support import published
from tests.support.crawling import file_server


@pytest.fixture
def host(publication, creator, world, tmp_path, monkeypatch):
    monkeypatch.setattr(log_entries, "PAGE_SIZE", 2)
    folder = tmp_path / "www/some/path"
    with file_server(tmp_path / "www") as origin:
        url = f"{origin}/some/path"

        def export():
            static_export.export_page(creator, world.benchmark, folder, url, lambda *_: None)

        def change(path, edit):
            edit(document := json.loads((folder / path).read_bytes()))
            (folder / path).write_text(json.dumps(document))

        def verify(place=url, keys=None):
            return audits.run_audit(Target(place, keys)).found.checks[-1]

        visibility.withdraw(creator, world.benchmark)
        visibility.put_back(creator, world.benchmark)
        export()
        yield SimpleNamespace(url=url, folder=folder, export=export, change=change, verify=verify)


def resign(document, key=None, **changes):
    document.update(signatures.sign(document["snapshot"] | changes, key or keyring.signing_key()))


def test_a_site_verifies_by_any_of_its_addresses_and_after_a_key_rotation(host, creator, mirrors):
    for end in ("", "/", "/index.html", "/v/1/#verify", "/v/1/snapshot.json"):
        assert (host.verify(host.url + end).name, host.verify(host.url + end).ok) == ("history", True)
    assert host.verify(str(host.folder), str(host.folder / keyring.KEYS_PATH)).name == "address"
    old = keyring.signing_key()
    new = keyring.rotate()
    published.generate(creator, mirrors, "later", tasks=3)
    host.export()
    found = audits.run_audit(Target(host.url)).found
    assert (found.ok, "retired key" in found.checks[2].detail, new.key_id in found.checks[-1].detail) == (True,) * 3
    assert bytes(old) != bytes(keyring.signing_key())


def test_one_version_s_snapshot_does_not_pass_for_another_s(host):
    shutil.copytree(host.folder / "v/1", host.folder / "v/2")
    assert host.verify(f"{host.url}/v/2").detail.startswith("This address should serve calc, version 2")


def test_keys_that_are_none_are_not_taken_for_a_forgery(host):
    with pytest.raises(Refusal, match="is not a keys document"):
        host.verify(keys=str(host.folder / "snapshot.json"))


def test_a_retired_key_signs_no_more(publication, settings):
    old = (settings.DATA_DIR / "secrets/signing.key").read_text()
    keyring.rotate()
    settings.SIGNING_KEY = old
    with pytest.raises(Refusal, match="is retired"):
        keyring.signing_key()


def test_a_snapshot_that_is_not_in_the_log_is_caught(host):
    host.change("snapshot.json", lambda document: resign(document, private_runs=7))
    assert (host.verify().name, host.verify().ok) == ("log", False)
    assert "missing from the log" in host.verify().detail
    (host.folder / log_entries.LOG_PATH).unlink()
    assert "serves no log" in host.verify().detail


@pytest.mark.parametrize(
    ("page", "edit", "says"),
    [
        (1, lambda log: log["entries"].pop(), "Entry 2 of the log"),
        (1, lambda log: log["entries"].reverse(), "does not follow"),
        (1, lambda log: resign(log["entries"][1], event="ranking"), "Entry 3 of the log"),
        (1, lambda log: log["entries"][0]["snapshot"].update(at="2020"), "not signed by a key"),
        (2, lambda log: resign(log["entries"][0], SigningKey.generate()), "not signed by a key"),
        (2, lambda log: resign(log["entries"][0], digest="f" * 64), "gives another snapshot"),
        (2, lambda log: log.update(entries=7), "not a page of a log"),
    ],
)
def test_a_broken_chain_is_named(host, page, edit, says):
    host.change(log_entries.page_path(page), edit)
    assert (host.verify().name, host.verify().ok, says in host.verify().detail) == ("log", False, True)


@pytest.mark.parametrize(
    ("path", "edit", "says"),
    [
        (
            log_entries.page_path(2),
            lambda log: resign(log["entries"][0], at="2020-01-01T00:00:00Z"),
            "has been rewritten",
        ),
        (log_entries.page_path(1), lambda log: log.update(next=None), "has been rewritten"),
        (keyring.KEYS_PATH, lambda keys: keys["keys"].pop(), "has dropped or changed it"),
    ],
)
def test_a_sound_log_that_was_rewritten_shows_to_whoever_saw_it_before(host, path, edit, says):
    keyring.rotate()
    host.export()
    assert host.verify().ok
    host.change(path, edit)
    for _ in range(2):
        assert (host.verify().name, host.verify().ok, says in host.verify().detail) == ("history", False, True)


def test_an_export_replaces_its_own_files_and_no_others(host, creator, world, tmp_path):
    (host.folder / "CNAME").write_text("mine")
    (host.folder / "tasks/old").mkdir()
    (host.folder / "tasks/old/index.html").write_text("An earlier export's.")
    (tmp_path / "outside").write_text("mine")
    with (host.folder / ".fullbench-files").open("a") as manifest:
        manifest.write("tasks/old/index.html\n../../../outside\n")
    host.export()
    assert [path.exists() for path in (host.folder / "CNAME", host.folder / "tasks/old", tmp_path / "outside")] == [
        True,
        False,
        True,
    ]
    (tmp_path / "index.html").write_text("mine")
    for folder, url, code in (
        (tmp_path, host.url, "folder_in_use"),
        (host.folder, "ftp://a/b", "bad_url"),
        (host.folder, "a.b/?c", "bad_url"),
    ):
        with pytest.raises(Refusal) as caught:
            static_export.export_page(creator, world.benchmark, folder, url, lambda *_: None)
        assert caught.value.code == code
