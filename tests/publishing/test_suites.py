"""A suite's results, its signed document and its page, on benchmarks that are written straight into the database."""

import csv
import io
import json
from datetime import date

import pytest
from django.utils import timezone

from benchmarks.runs.costs import budgets
from benchmarks.runs.launch import catching_up
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Attempt, Run, Try, VersionTask
from benchmarks.suites import actions, suite_runs
from benchmarks.suites import results as suite_results
from benchmarks.tasks.models import Revision
from fullbench.errors import Refusal
from fullbench.jobs.kinds import Paused
from fullbench.util.values import canonical_json
from fullbench.workspaces import provider_keys
from mining.models import Source
from moderation import takedowns
from moderation.models import Takedown
from publishing.actions import publications, suite_publications, visibility
from publishing.models import LogEntry
from publishing.public import static_export
from publishing.signing import documents, keyring, signatures
from publishing.verify import audits
from publishing.verify.targets import Target
from tests.support import suites, worlds

pytestmark = pytest.mark.integration


@pytest.fixture
def web(creator, mirrors):
    return suites.build(creator, mirrors)


def publish(creator, web):
    return suite_publications.publish_suite(creator, web.suite, "web", f"Web {worlds.MARKUP}")


def export(creator, web, folder):
    static_export.export_page(creator, web.suite, folder, "https://example.org/web", lambda done, total: None)
    return folder


def verify(folder):
    return audits.run_audit(Target(str(folder), str(folder / keyring.KEYS_PATH)))


def resign(path, change):
    snapshot = json.loads(path.read_bytes())["snapshot"]
    change(snapshot)
    path.write_bytes(canonical_json(signatures.sign(snapshot, keyring.signing_key())))


def test_tasks_weigh_equally_and_an_entrant_is_one_row_across_members(web):
    standings = suite_results.load_results(web.suite).standings
    assert standings.results.all_tasks == 6
    for row in standings.results.rows:
        attempts = Attempt.objects.filter(entrant__setup__data__name=row.name)
        assert (row.counts.valid, row.counts.passed) == (36, attempts.filter(outcome="passed").count())
        assert row.headline.score == round(10**6 * row.counts.passed / 36)


def test_only_the_newest_tasks_count_and_a_shared_change_counts_once(web):
    first, second, _ = (list(member.version.tasks.all()) for member in web.members)
    Revision.objects.filter(pk=second[1].revision_id).update(change_id=first[1].revision.change_id)
    web.suite.most_per_repository = 1
    tasks = suite_results.load_results(web.suite).tasks
    assert [(task.member, task.own_ref) for task in tasks] == [("web0", first[1].ref), ("web2", second[1].ref)]


def test_an_entrant_that_one_member_lacks_is_not_ranked(web, creator):
    worlds.add_run(creator, web.members[0].version, 3, ["codex:gpt-5.5"])
    rows = suite_results.load_results(web.suite).standings.results.rows
    assert [row.unranked for row in rows] == [None, None, "unfinished"]


def test_the_page_has_the_breakdown_the_members_and_every_part(web, creator, client, tmp_path):
    publication = publish(creator, web)
    front = client.get("/b/web").text
    for text in ("3 repositories", "By repository", "The order of the scores", 'href="/b/web/members/web1"'):
        assert text in front
    assert worlds.MARKUP not in front
    assert "Disclosed runs" in client.get("/b/web/members/web1").text
    assert "A suite" in client.get("/b").text
    assert LogEntry.objects.get().subject == publication.digest
    folder = export(creator, web, tmp_path / "site")
    for part in ("badge.svg", "card.png", "feed.xml", "embed/index.html", "results.csv", "v/1/members/web2.json"):
        assert (folder / part).stat().st_size
    assert "Problem statement" in next((folder / "tasks").glob("web2-*/index.html")).read_text()
    assert [check.name for check in verify(folder).verification.checks if check.ok][-1] == "members"


def test_publishing_twice_publishes_once_and_new_results_make_the_next_version(web, creator):
    assert publish(creator, web) == publish(creator, web)
    for member in web.members:
        worlds.add_run(creator, member.version, 3, ["codex:gpt-5.5"])
    assert publish(creator, web).number == 2


def flip_an_outcome(snapshot):
    attempt = snapshot["entrants"][0]["attempts"][0]
    attempt["outcome"] = "failed" if attempt["outcome"] == "passed" else "passed"


def test_a_lie_in_a_member_is_named(web, creator, tmp_path):
    publish(creator, web)
    folder = export(creator, web, tmp_path / "site")
    resign(folder / "v/1/members/web1.json", flip_an_outcome)
    assert "The member web1 does not verify. results." in verify(folder).verification.checks[-1].detail
    (folder / "v/1/members/web1.json").write_bytes((folder / "v/1/members/web2.json").read_bytes())
    assert "web1 is not the snapshot that the suite names" in verify(folder).verification.checks[-1].detail
    for copy in folder.rglob("web1.json"):
        copy.unlink()
    assert "web1 is named by the suite, and cannot be read" in verify(folder).verification.checks[-1].detail


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (flip_an_outcome, "but the attempts give"),
        (
            lambda suite: suite["entrants"][0]["attempts"][0].update(reason="other"),
            "its member web0 differ in attempt a1",
        ),
        (lambda suite: suite["tasks"][5].update(commit="f" * 40), "its member web2 differ in the task"),
        (lambda suite: suite["entrants"][0].update(restarts=9), "not what the members' snapshots give"),
        (lambda suite: suite["version"].update(most_per_repository=1), "differ in the task"),
        (lambda suite: suite["members"].pop(), "numbers of tasks do not agree"),
    ],
)
def test_a_lie_in_the_suite_s_own_document_is_named(web, creator, change, words):
    path, keys = documents.write_copies(publish(creator, web))
    assert audits.run_audit(Target(str(path), str(keys))).verification.ok
    resign(path, change)
    assert words in audits.run_audit(Target(str(path), str(keys))).verification.checks[-1].detail


@pytest.mark.parametrize("removal", ["withdrawn by the creator", "taken down by staff"])
def test_a_removed_member_is_no_longer_served_and_harms_no_other(web, creator, client, admin_user, tmp_path, removal):
    publish(creator, web)
    member = web.members[1]
    own_page = publications.publish(creator, member.version, "own", "Its own").page
    assert client.get("/b/web/members/web1.json").status_code == 200
    if removal.startswith("withdrawn"):
        visibility.withdraw(creator, member.benchmark)
    else:
        takedowns.take_down_page(admin_user, own_page, takedowns.Category.values[0], "It is not theirs.")
    assert f"The member web1 is no longer served. Its own page was {removal}." in client.get("/b/web").text
    ref = member.version.tasks.last().ref
    statuses = [
        client.get(f"/b/web/{path}").status_code for path in ("members/web1.json", f"tasks/web1-{ref}", "members/web0")
    ]
    assert statuses == [410, 410, 200]
    audit = verify(export(creator, web, tmp_path / "site"))
    assert audit.verification.ok
    assert "The member web1 was removed on" in audit.unchecked[0]
    following = documents.load_suite(publish(creator, web))
    assert [each.name for each in following.members] == ["web0", "web2"]
    assert [(each.name, each.change, len(each.results)) for each in following.changes] == [("web1", "left_out", 2)]


def test_a_member_whose_repository_is_gone_is_noted_and_left_out_of_the_next_version(web, creator, client):
    publish(creator, web)
    assert "gone or private" not in client.get("/b/web").text
    Source.objects.filter(benchmark=web.members[0].benchmark).update(hidden_since=timezone.now())
    assert "The repository of web0 has been gone or private" in client.get("/b/web").text
    assert documents.load_suite(publish(creator, web)).results.all_tasks == 4


def test_dropping_and_adding_after_a_run_are_disclosed_with_results(web, creator, client, world):
    Revision.objects.filter(benchmark=world.benchmark).update(change_id="another")
    actions.drop_members(creator, web.suite, ["acme/web2"])
    actions.add_members(creator, web.suite, actions.Candidates([world.benchmark], {}, {}, is_private=False))
    changes = documents.load_suite(publish(creator, web)).changes
    assert [(each.name, each.change, each.results[0].valid) for each in changes] == [
        ("web2", "dropped", 12),
        ("calc", "added", 12),
    ]
    assert "The creator dropped it after a run." in client.get("/b/web").text


def test_a_taken_down_suite_is_gone_and_its_owner_can_appeal(web, creator, client, admin_user, browse):
    page = publish(creator, web).page
    takedowns.take_down_page(admin_user, page, takedowns.Category.values[0], "It is spam.")
    takedown = Takedown.objects.get(page=page)
    assert client.get("/b/web").status_code == 410
    with pytest.raises(Refusal, match="taken down"):
        publish(creator, web)
    owner = browse("primary_owner")
    assert "It is spam." in owner.get(web.suite.get_absolute_url()).text
    owner.post(
        suites.urls(web.suite)["suite-appeal"], {"do": "appeal", "row": takedown.pk, "text": "It is not spam at all."}
    )
    assert takedown.appeals.count() == 1


def test_the_page_sets_each_model_against_the_others_on_both_sides_of_its_cutoff(web, creator, client):
    VersionTask.objects.filter(version=web.members[0].version).update(public_date=date(2020, 1, 1))
    VersionTask.objects.filter(version=web.members[1].version).update(public_date=date(2030, 1, 1))
    publish(creator, web)
    front = client.get("/b/web").text
    assert "codex:gpt-6.2-sol, before its cutoff" in front
    assert "2020-01" in front


def test_a_suite_s_pages_are_its_workspace_s_alone(web, browse):
    for url in suites.urls(web.suite).values():
        assert [browse(who).get(url).status_code for who in ("member", "outsider", "anonymous")] == [200, 404, 302]
    rows = list(csv.DictReader(io.StringIO(browse("member").get(suites.urls(web.suite)["suite-attempts"]).text)))
    assert len(rows) == 72
    assert {name: rows[0][name] for name in ("repository", "cost_usd", "turns", "input_tokens", "seconds")} == {
        "repository": "https://github.com/acme/web0",
        "cost_usd": "0.040000",
        "turns": "9",
        "input_tokens": "900",
        "seconds": "90.000",
    }


@pytest.fixture
def payer(creator):
    for provider in ("openai", "anthropic"):
        provider_keys.add_key(creator, provider, "sk-made-up-0123456789abcdef")
    return creator


def test_a_new_entrant_costs_only_its_own_attempts_and_all_members_share_one_budget(web, payer):
    plan = suite_runs.plan_suite_run(payer, web.suite, Order([*worlds.ENTRANTS, "codex:gpt-5.5"], budget=5 * 10**6))
    assert dict(plan.attempts_left) == {"codex:gpt-5.5": 36}
    first, *_, last = suite_runs.start_suite_run(payer, web.suite, plan)
    Try.objects.create(attempt=first.attempts().first(), epoch=0, microdollars=5 * 10**6, attestation={"checks": {}})
    with pytest.raises(Paused), budgets.hold_share(last.attempts().first()):
        pass
    assert set(Attempt.objects.filter(outcome="").values_list("state", flat=True)) == {"paused"}
    again = suite_runs.plan_suite_run(payer, web.suite, Order(["codex:gpt-5.5"], budget=12 * 10**6))
    assert (again.caps.spent, again.attempts_to_run) == (5 * 10**6, 36)
    assert set(suite_runs.start_suite_run(payer, web.suite, again).values_list("number", "budget_microdollars")) == {
        (2, 12 * 10**6)
    }


def test_attempts_carry_forward_to_a_new_version_with_their_dates_and_irregularities(world, payer):
    Try.objects.update(traffic={"models": ["another-model"]})
    version = worlds.add_version(world)
    version.agent_seconds = world.version.agent_seconds
    version.save()
    plan = catching_up.plan_catching_up(payer, [version], Order(worlds.ENTRANTS))
    assert (plan.attempts_to_run, plan.credits) == (0, 0)
    [run] = catching_up.start_catching_up(payer, plan)
    assert run.is_fully_graded()
    assert not run.probes().exists()
    entrant = suite_results.version_scores.load_standings(version).entrants[0]
    assert {attempt.ran_on for attempt in entrant.attempts} == {timezone.now().date()}
    assert entrant.irregularities == ("answered as another-model",)


def test_another_time_limit_is_another_setup_and_carries_nothing(world, payer):
    plan = catching_up.plan_catching_up(payer, [worlds.add_version(world)], Order(worlds.ENTRANTS))
    assert plan.attempts_to_run == 24
    assert Run.objects.count() == 1


def test_the_tools_make_read_and_publish_a_suite(web, creator, call):
    made = call("create_suite", name="pair", members=["web0", "github.com/acme/web1.git", "acme/nowhere"])
    assert [member["name"] for member in made["members"]] == ["web0", "web1"]
    assert len(made["left_out"]) == 1
    assert len(call("get_suite", suite_id=made["suite_id"])["leaderboard"]) == 2
    assert call("estimate_suite_run", suite_id=made["suite_id"], entrants=["nothing"])["estimate"]["attempts"] == 24
    assert call("publish_suite", suite_id=made["suite_id"], address="pair", title="A pair")["state"] == "live"
