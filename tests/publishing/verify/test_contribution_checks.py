"""A page's contributions are verified with it, and a contribution is verified against its page."""

import json
from types import SimpleNamespace

import pytest

from publishing.community import contributions
from publishing.signing import documents, keyring, publication_log, signatures
from publishing.snapshot import log_entries
from tests.publishing.helpers import FORMAT_1, export, last_check, verify


@pytest.fixture
def site(fork, contributor, creator, world, tmp_path):
    """An exported page with one ranked contribution."""
    contribution = contributions.contribute(contributor, fork)
    contributions.set_ranked(creator, world.benchmark, contribution.ref, True)
    folder = tmp_path / "out"
    export(creator, world.benchmark, folder)
    return SimpleNamespace(
        folder=folder,
        keys=folder / keyring.KEYS_PATH,
        contribution=contribution,
        file=folder / f"v/1/contributions/{contribution.ref}.json",
    )


def replace_contribution(site, change):
    """Changes the served contribution and signs it with the site's real key. Returns the new document."""
    snapshot = documents.load_contribution(site.contribution).as_json()
    change(snapshot)
    document = signatures.sign(snapshot, keyring.signing_key())
    site.file.write_text(json.dumps(document))
    return document


def make_a_task_easier(snapshot):
    snapshot["tasks"][0]["statement"] = "Easier."


def test_a_page_is_verified_with_its_contributions(site):
    assert last_check(site.folder, site.keys).detail.endswith("; 1 ranked.")


def test_a_contribution_is_verified_against_its_page(site):
    check = last_check(site.file, site.keys)
    assert check.name == "page"
    assert check.ok


def test_a_false_score_in_a_contribution_fails_both(site):
    replace_contribution(site, lambda snapshot: snapshot["results"]["rows"][0]["headline"].update(score=999_999))
    assert "headline.score is 999999" in last_check(site.folder, site.keys).detail
    assert "headline.score is 999999" in last_check(site.file, site.keys).detail


def test_a_contribution_that_the_log_does_not_name_fails_both(site):
    replace_contribution(site, make_a_task_easier)
    assert "is not the one that the log names" in last_check(site.folder, site.keys).detail
    assert "missing from the log" in last_check(site.file, site.keys).detail


def test_a_logged_contribution_with_another_task_fails(site):
    document = replace_contribution(site, make_a_task_easier)
    publication_log.append(
        log_entries.Event.CONTRIBUTION, site.contribution.publication, document["signature"]["digest"]
    )
    (site.folder / log_entries.LOG_PATH).write_text(json.dumps(publication_log.read_page(1)))
    ref = document["snapshot"]["tasks"][0]["ref"]
    assert f"differs from the page in task {ref}" in last_check(site.file, site.keys).detail


def test_a_logged_contribution_that_is_not_served_fails_its_page(site):
    site.file.unlink()
    assert "is in the log, and is not served" in last_check(site.folder, site.keys).detail


def test_a_format_1_site_with_its_log_and_a_contribution_still_verifies():
    verification = verify(FORMAT_1 / "site", FORMAT_1 / "site" / keyring.KEYS_PATH)
    assert verification.ok
    assert verification.checks[-1].name == "contributions"
    assert verification.checks[-1].detail.endswith("1 ranked.")
