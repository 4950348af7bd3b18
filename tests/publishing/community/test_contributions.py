"""Contributions made of rows. The journeys make one with real sandboxes."""

import jsonschema
import pytest

from benchmarks.runs.models import Attempt, Entrant, Try
from fullbench.host import storage
from publishing.actions import visibility
from publishing.community import contributions
from publishing.public.editions import load_edition
from publishing.signing import json_schema
from tests.publishing.helpers import OPUS, logged_events, refusal_of
from tests.support import published


@pytest.fixture
def contribution(contributor, fork):
    return contributions.contribute(contributor, fork)


def ranked_labels(publication):
    return {line.label for line in load_edition(publication.page).ranked_lines}


def test_a_contribution_is_listed_and_not_ranked(contributor, fork, publication, client):
    before = ranked_labels(publication)
    contributions.contribute(contributor, fork)
    assert "claude-opus-5-5" in client.get("/b/calc").text
    assert ranked_labels(publication) == before


def test_contributing_twice_makes_one_contribution_and_tells_the_creator(contributor, fork, creator, mailoutbox):
    first = contributions.contribute(contributor, fork)
    assert contributions.contribute(contributor, fork) == first
    assert [email.to for email in mailoutbox] == [[creator.user.email]]


def test_a_contribution_follows_the_schema(contribution, client):
    document = client.get(f"/b/calc/contributions/{contribution.ref}.json").json()
    jsonschema.validate(document, json_schema.signed_document_schema())


def test_only_the_creator_ranks_and_only_the_contributor_withdraws(contribution, contributor, fork, creator, world):
    assert (
        refusal_of(contributions.set_ranked, contributor, world.benchmark, contribution.ref, True).code == "not_found"
    )
    assert refusal_of(contributions.withdraw, creator, fork).code == "not_found"


def test_a_ranked_contribution_is_credited_everywhere(contribution, fork, publication, world, client, browse):
    before = ranked_labels(publication)
    browse("primary_owner").post(world.urls["publish"], {"do": "rank", "row": contribution.ref})
    assert ranked_labels(publication) == {*before, f"{OPUS} (by @guest)"}
    assert "By @guest" in client.get("/b/calc/embed").text
    assert "by @guest" in client.get(f"/b/calc/tasks/{fork.tasks.first().ref}").text
    assert client.get("/b/calc/results.csv").text.count(",guest,") == 12
    assert "/b/calc" in client.get("/b/by/guest").text
    assert "/b/calc" in client.get("/models/claude-opus-5-5").text


def test_a_contribution_is_unranked_by_the_start_of_its_id(contribution, creator, publication, world):
    before = ranked_labels(publication)
    contributions.set_ranked(creator, world.benchmark, contribution.ref, True)
    contributions.set_ranked(creator, world.benchmark, f" {contribution.ref[:6].upper()} ", False)
    assert ranked_labels(publication) == before


def test_a_withdrawn_contribution_is_gone_and_comes_back_unranked(
    contribution, contributor, fork, creator, world, client
):
    contributions.set_ranked(creator, world.benchmark, contribution.ref, True)
    contributions.withdraw(contributor, fork)
    assert client.get(f"/b/calc/contributions/{contribution.ref}.json").status_code == 410
    assert client.get("/b/by/guest").status_code == 404
    assert "claude-opus-5-5" not in client.get("/b/calc").text
    assert not contributions.contribute(contributor, fork).is_ranked


def test_each_change_is_logged_and_the_snapshot_never_changes(contributor, fork, creator, world, client):
    before = client.get("/b/calc/snapshot.json").content
    ref = contributions.contribute(contributor, fork).ref
    for is_ranked in (True, False, True):
        contributions.set_ranked(creator, world.benchmark, ref, is_ranked)
    contributions.withdraw(contributor, fork)
    contributions.contribute(contributor, fork)
    assert logged_events() == [
        "publication",
        "contribution",
        "ranking",
        "unranking",
        "ranking",
        "contribution_withdrawal",
        "contribution",
    ]
    assert client.get("/b/calc/snapshot.json").content == before


def test_nothing_is_contributed_to_a_withdrawn_page(contributor, fork, creator, world):
    visibility.withdraw(creator, world.benchmark)
    assert refusal_of(contributions.contribute, contributor, fork).code == "not_live"


def test_freezing_again_hides_no_earlier_score_and_two_contributions_by_one_handle_have_different_labels(
    fork, contributor, creator, publication, world, client, browse
):
    Attempt.objects.filter(task__version=fork).update(outcome="failed")
    second_version = published.forked(contributor, publication)
    Entrant.objects.filter(run__version__benchmark=fork.benchmark).update(cutoff="2025-12")
    for version in (fork, second_version):
        contributions.set_ranked(creator, world.benchmark, contributions.contribute(contributor, version).ref, True)
    remark = "other versions of their fork: 0 passed of 12"
    assert remark in client.get("/b/calc").text
    assert remark in browse("member").get(world.urls["publish"]).text
    assert len(ranked_labels(publication)) == 4


@pytest.mark.parametrize(("cutoff", "reason"), [("2026-01-31", "cutoff too recent"), ("", "no documented cutoff")])
def test_an_entrant_for_which_a_headline_task_is_not_fresh_is_listed_and_cannot_be_ranked(
    fork, contributor, creator, world, client, cutoff, reason
):
    Entrant.objects.filter(run__version=fork).update(cutoff=cutoff)
    contribution = contributions.contribute(contributor, fork)
    assert reason in refusal_of(contributions.set_ranked, creator, world.benchmark, contribution.ref, True).message
    assert f"Cannot be ranked here: {reason}" in client.get("/b/calc").text


def test_the_patches_of_an_unranked_contribution_are_on_the_task_pages(fork, contributor, client):
    patch = storage.put(b"diff --git a/x b/x\n+the contributor's own\n")
    Try.objects.filter(attempt__entrant__run__version=fork).update(patch=patch)
    contributions.contribute(contributor, fork)
    assert "its patches, task by task" in client.get("/b/calc").text
    page = client.get(f"/b/calc/tasks/{fork.tasks.first().ref}").text
    assert f"{OPUS} (by @guest, not ranked)" in page
    assert f"/blobs/{patch}" in page
