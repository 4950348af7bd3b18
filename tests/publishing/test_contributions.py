"""Forks and contributions made of rows. tests/journeys/test_community.py makes one with real sandboxes."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.runs.models import Attempt, Entrant, Revision, Try
from benchmarks.runs.results import unrank
from benchmarks.scoring import contributions, leaderboard
from benchmarks.tasks import exclusions, fork_pins
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.models import Task
from fullbench.credits import ledger
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.util.values import canonical_json
from publishing.actions import publications, visibility
from publishing.community import contributions as contributing
from publishing.community import forks
from publishing.public import static_export
from publishing.public.editions import Edition
from publishing.signing import documents, json_schema, publication_log, signatures
from publishing.signing.keyring import signing_key
from publishing.verify import audits
from publishing.verify.targets import Target
from tests.benchmarks.scoring.test_leaderboard import entrant, tasks
from tests.publishing.test_visibility import events, refusal
from tests.support import published, worlds

OPUS = "claude-code:claude-opus-5-5"


@pytest.fixture
def guest(people):
    published.profile(people.outsider, "guest", "A guest")
    return people.outsider


@pytest.fixture
def fork(guest, publication):
    version = published.forked(guest, publication)
    Entrant.objects.filter(run__version=version).update(cutoff="2026-01-30")
    return version


def ranked(publication):
    return {line.label for line in Edition.of(publication.page).board.lines if line.row.rank}


def test_a_contribution_is_listed_then_ranked_by_choice_and_the_snapshot_never_changes(
    fork, guest, publication, creator, world, client, browse, mailoutbox
):
    before, own = client.get("/b/calc/snapshot.json").content, ranked(publication)
    contribution = contributing.contribute(guest, fork)
    assert (contributing.contribute(guest, fork), mailoutbox[0].to) == (contribution, [creator.user.email])
    url = f"/b/calc/contributions/{contribution.ref}.json"
    jsonschema.validate(client.get(url).json(), json_schema.signed_document_schema())
    assert ("claude-opus-5-5" in client.get("/b/calc").text, ranked(publication)) == (True, own)
    assert refusal(contributing.set_ranked, guest, world.benchmark, contribution.ref, True).code == "not_found"

    browse("primary_owner").post(world.urls["publish"], {"do": "rank", "row": contribution.ref})
    assert ranked(publication) == {*own, f"{OPUS} (by @guest)"}
    shown = ("/b/calc/embed", f"/b/calc/tasks/{fork.tasks.first().ref}")
    assert all("y @guest" in client.get(path).text for path in shown)
    assert client.get("/b/calc/results.csv").text.count(",guest,") == 12
    assert all("/b/calc" in client.get(path).text for path in ("/b/by/guest", "/models/claude-opus-5-5"))
    contributing.set_ranked(creator, world.benchmark, f" {contribution.ref[:6].upper()} ", False)
    assert ranked(publication) == own

    contributing.set_ranked(creator, world.benchmark, contribution.ref, True)
    assert refusal(contributing.withdraw, creator, fork).code == "not_found"
    contributing.withdraw(guest, fork)
    assert (client.get(url).status_code, client.get("/b/by/guest").status_code) == (410, 404)
    assert "claude-opus-5-5" not in client.get("/b/calc").text
    assert not contributing.contribute(guest, fork).is_ranked
    assert events()[1:] == [
        "contribution",
        "ranking",
        "unranking",
        "ranking",
        "contribution_withdrawal",
        "contribution",
    ]
    assert client.get("/b/calc/snapshot.json").content == before


def restate(version, guest):
    entry = version.tasks.first()
    changed = Definition(statement="Easier.", blueprint=entry.revision.definition().blueprint)
    entry.revision = Revision.objects.create(
        benchmark=version.benchmark, digest=storage.put(canonical_json(changed)), packs=[]
    )
    entry.save()
    return f"Task {entry.ref} has a changed statement."


def drop(version, guest):
    entry = version.tasks.last()
    entry.attempts.all().delete()
    entry.delete()
    return f"Task {entry.ref} is missing."


def hide(version, guest):
    worlds.add_run(guest, version, 3, ["codex:gpt-5.5"])
    unrank.unrank_entrant(guest, version, "codex:gpt-5.5", "It did badly, so hide it.")
    return "codex:gpt-5.5 ran on this version and is hidden"


def unattest(version, guest):
    Try.objects.filter(attempt__task__version=version).update(attestation={"checks": {"all": False}})
    return f"{OPUS} ran without attested closed egress."


def allow_longer(version, guest):
    version.agent_seconds *= 2
    version.save()
    return "An attempt had 60 minutes, and the page's had 30."


def repeat_less(version, guest):
    worlds.add_run(guest, version, 2, ["codex:gpt-5.5"])
    return "codex:gpt-5.5 has 2 repetitions, and the page needs 3."


@pytest.mark.parametrize("change", [restate, drop, hide, unattest, allow_longer, repeat_less])
def test_each_difference_is_refused_by_name(fork, guest, browse, change):
    says = change(fork, guest)
    refused = refusal(contributing.contribute, guest, fork)
    assert (refused.code, says in refused.message, len(refused.message.splitlines())) == ("does_not_match", True, 2)
    assert says in browse("outsider").get(fork.get_absolute_url()).text.replace("&#x27;", "'")


def test_what_would_waste_money_is_said_before_it_is_spent(fork, guest, browse):
    says = [restate(fork, guest), f"{OPUS} could be listed on the page, and not ranked: cutoff too recent"]
    estimate = browse("outsider").get(f"{fork.get_absolute_url()}/run?entrant={OPUS}&repetitions=3").text
    assert [each for each in says if each not in estimate] == []


def test_freezing_again_hides_no_earlier_score_and_two_from_one_handle_can_be_told_apart(
    fork, guest, creator, publication, world, client, browse
):
    Attempt.objects.filter(task__version=fork).update(outcome="failed")
    again = published.forked(guest, publication)
    Entrant.objects.filter(run__version__benchmark=fork.benchmark).update(cutoff="2025-12")
    for version in (fork, again):
        contributing.set_ranked(creator, world.benchmark, contributing.contribute(guest, version).ref, True)
    for text in (client.get("/b/calc").text, browse("member").get(world.urls["publish"]).text):
        assert "other versions of their fork: 0 passed of 12" in text
    assert len(ranked(publication)) == 4


def test_preparing_again_makes_a_fork_the_page_s_again(guest, publication, world):
    benchmark = forks.fork_page(guest, publication)
    for commit in world.benchmark.source.commits.all():
        commit.pk, commit.source = None, benchmark.source
        commit.save()
    pinned, _, other, *_ = Task.objects.create_missing(benchmark)
    exclusions.exclude_commit(guest, pinned, "It is too hard for us.")
    exclusions.include_commit(guest, other)
    fork_pins.reset_to_pins(benchmark)
    assert {task.commit.sha[:12] for task in Task.objects.in_window(benchmark).filter(exclusion="")} == {
        task.ref for task in world.version.tasks.all()
    }


@pytest.mark.parametrize(("cutoff", "says"), [("2026-01-31", "cutoff too recent"), ("", "no documented cutoff")])
def test_one_for_which_a_headline_task_is_not_fresh_is_listed_and_cannot_be_ranked(
    fork, guest, creator, world, client, cutoff, says
):
    Entrant.objects.filter(run__version=fork).update(cutoff=cutoff)
    contribution = contributing.contribute(guest, fork)
    assert says in refusal(contributing.set_ranked, creator, world.benchmark, contribution.ref, True).message
    assert f"Cannot be ranked here: {says}" in client.get("/b/calc").text


def test_who_can_fork_and_what_a_fork_cannot_do(publication, creator, guest, world, settings, admin_user):
    assert refusal(forks.fork_page, creator, publication).code == "own_page"
    settings.ATTEMPT_CREDITS = 1
    assert refusal(forks.fork_page, guest, publication).code == "payment_required"
    ledger.grant(admin_user, guest.workspace, 5, "Welcome")
    version = published.forked(guest, publication)
    assert forks.fork_page(guest, publication, "another-name") == version.benchmark
    assert refusal(publications.publish, guest, version, "mine", "Mine").code == "is_a_fork"
    visibility.withdraw(creator, world.benchmark)
    assert refusal(contributing.contribute, guest, version).code == "not_live"
    with pytest.raises(Refusal, match="no live page"):
        forks.find_publication("calc")


def test_verify_checks_a_page_s_contributions_and_each_against_its_page(fork, guest, creator, world, tmp_path):
    contribution, folder = contributing.contribute(guest, fork), tmp_path / "out"
    contributing.set_ranked(creator, world.benchmark, contribution.ref, True)
    own, keys = (
        folder / f"v/1/contributions/{contribution.ref}.json",
        str(folder / ".well-known/fullbench-benchmark-keys.json"),
    )

    def last(place):
        return audits.run_audit(Target(str(place), keys)).found.checks[-1]

    static_export.export_page(creator, world.benchmark, folder, "https://example.org", lambda *_: None)
    assert (last(folder).detail.endswith("; 1 ranked."), last(own).name, last(own).ok) == (True, "page", True)
    facts = json.loads(own.read_bytes())["snapshot"]
    facts["results"]["rows"][0]["headline"]["score"] = 999_999
    own.write_text(json.dumps(signatures.sign(facts, signing_key())))
    assert all("headline.score is 999999" in last(place).detail for place in (folder, own))

    easier = documents.load_contribution(contribution).as_json()
    easier["tasks"][0]["statement"] = "Easier."
    forged = signatures.sign(easier, signing_key())
    own.write_text(json.dumps(forged))
    assert ("is not the one that the log names" in last(folder).detail, "missing from the log" in last(own).detail) == (
        True,
        True,
    )
    publication_log.append("contribution", contribution.publication, forged["signature"]["digest"])
    (folder / ".well-known/fullbench-log.json").write_text(json.dumps(publication_log.read_page(1)))
    assert f"differs from the page in task {easier['tasks'][0]['ref']}" in last(own).detail
    own.unlink()
    assert "is in the log, and is not served" in last(folder).detail


@given(st.lists(st.lists(st.integers(0, 6), min_size=8, max_size=8), min_size=2, max_size=5))
def test_ranking_a_guest_gives_the_ranks_that_it_would_have_had_from_the_start(shares):
    *hosts, visitor = [entrant(f"e{number}", each) for number, each in enumerate(shares)]
    guests = contributions.score(tasks(8), [visitor], None).rows
    joined = contributions.merge_results(leaderboard.score(tasks(8), hosts), guests, tasks(8), [*hosts, visitor])
    together = leaderboard.score(tasks(8), [*hosts, visitor])
    assert joined.rows == together.rows
    assert joined.pairs == together.pairs


def test_an_unranked_contribution_s_patches_are_on_each_task_s_page(fork, guest, client):
    patch = storage.put(b"diff --git a/x b/x\n+the guest's own\n")
    Try.objects.filter(attempt__entrant__run__version=fork).update(patch=patch)
    contributing.contribute(guest, fork)
    assert "its patches, task by task" in client.get("/b/calc").text
    page = client.get(f"/b/calc/tasks/{fork.tasks.first().ref}").text
    assert f"{OPUS} (by @guest, not ranked)" in page
    assert f"/blobs/{patch}" in page


def test_once_a_fork_has_moved_to_the_newest_version_it_is_not_told_to_fork_again(fork, guest, creator, world, browse):
    second = worlds.add_version(world)
    worlds.add_run(creator, second, 3)
    newest = publications.publish(creator, second, "calc", "Ours", "")
    client, url = browse("outsider"), f"{fork.get_absolute_url()}/contribute"
    assert "fork the page again" in client.get(url).text
    forks.fork_page(guest, newest)
    page = client.get(url).text
    assert "fork the page again" not in page
    assert "prepare from the page under Specs" in page


def test_the_search_finds_a_made_up_model(world, creator, client):
    second = worlds.add_version(world)
    worlds.add_run(creator, second, 3, ["codex:scripted-owl", "claude-code:scripted-owl"])
    publications.publish(creator, second, "demo", "A demonstration", "")
    assert 'href="/b/demo"' in client.get("/b?q=scripted-owl").text
