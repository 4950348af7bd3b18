"""The checks of a site's log, on an export that each test changes as a dishonest operator could: with the real key."""

import json
import shutil
from types import SimpleNamespace

import pytest
from nacl.signing import SigningKey

from publishing.actions import visibility
from publishing.signing import keyring, signatures
from publishing.snapshot import log_entries
from tests.publishing.helpers import export, last_check, refusal_of, verify
from tests.support import published
from tests.support.crawling import file_server

pytestmark = pytest.mark.integration


@pytest.fixture
def site(publication, creator, world, tmp_path, monkeypatch):
    """An exported page on a plain file server. Its log has three entries, on two pages."""
    monkeypatch.setattr(log_entries, "PAGE_SIZE", 2)
    visibility.withdraw(creator, world.benchmark)
    visibility.put_back(creator, world.benchmark)
    folder = tmp_path / "www/some/path"
    with file_server(tmp_path / "www") as origin:
        url = f"{origin}/some/path"
        site = SimpleNamespace(url=url, folder=folder, export=lambda: export(creator, world.benchmark, folder, url))
        site.export()
        yield site


def edit_json(path, edit):
    document = json.loads(path.read_bytes())
    edit(document)
    path.write_text(json.dumps(document))


def resign(document, key=None, **changes):
    document.update(signatures.sign(document["snapshot"] | changes, key or keyring.signing_key()))


def test_a_site_verifies_by_any_of_its_urls(site):
    for suffix in ("", "/", "/index.html", "/v/1/#verify", "/v/1/snapshot.json"):
        check = last_check(site.url + suffix)
        assert check.name == "history", suffix
        assert check.ok, suffix


def test_a_folder_has_no_history_to_check(site):
    assert last_check(site.folder, site.folder / keyring.KEYS_PATH).name == "address"


def test_a_site_verifies_after_a_key_rotation_and_the_new_key_is_named(site, creator, mirrors):
    assert verify(site.url).ok
    new_key = keyring.rotate()
    published.generate(creator, mirrors, "later", tasks=3)
    site.export()
    verification = verify(site.url)
    details = {check.name: check.detail for check in verification.checks}
    assert verification.ok
    assert "retired key" in details["signature"]
    assert new_key.key_id in details["history"]


def test_a_snapshot_does_not_pass_for_another_version(site):
    shutil.copytree(site.folder / "v/1", site.folder / "v/2")
    assert last_check(f"{site.url}/v/2").detail.startswith("This address should serve calc, version 2")


def test_a_file_that_is_not_a_keys_document_is_not_taken_for_a_forgery(site):
    assert "is not a keys document" in refusal_of(verify, site.url, site.folder / "snapshot.json").message


def test_a_snapshot_that_is_not_in_the_log_fails(site):
    edit_json(site.folder / "snapshot.json", lambda document: resign(document, private_runs=7))
    check = last_check(site.url)
    assert check.name == "log"
    assert not check.ok
    assert "missing from the log" in check.detail


def test_a_site_with_no_log_fails(site):
    (site.folder / log_entries.LOG_PATH).unlink()
    check = last_check(site.url)
    assert not check.ok
    assert "serves no log" in check.detail


@pytest.mark.parametrize(
    ("page", "edit", "detail"),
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
def test_a_broken_chain_is_named(site, page, edit, detail):
    edit_json(site.folder / log_entries.page_path(page), edit)
    check = last_check(site.url)
    assert check.name == "log"
    assert not check.ok
    assert detail in check.detail


@pytest.mark.parametrize(
    ("path", "edit", "detail"),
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
def test_a_rewritten_history_fails_every_time_for_whoever_saw_the_site_before(site, path, edit, detail):
    keyring.rotate()
    site.export()
    assert verify(site.url).ok
    edit_json(site.folder / path, edit)
    for _ in range(2):
        check = last_check(site.url)
        assert check.name == "history"
        assert not check.ok
        assert detail in check.detail
