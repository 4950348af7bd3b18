"""Nothing that only a private benchmark may do reaches a public ranking."""

import json

import pytest
from django.test import Client

from benchmarks.evaluations import actions, planner, run_records
from benchmarks.evaluations.models import SyncedRun
from benchmarks.evaluations.sync import receiver
from benchmarks.lifecycle import delete
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.launch import launcher, orders
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Attempt, Version
from benchmarks.runs.results import version_scores
from benchmarks.tasks.models import Spec
from fullbench.workspaces import api_tokens
from publishing.actions import publications
from publishing.community import contributions
from tests.benchmarks.evaluations.helpers import refusal_of, start_evaluation
from tests.support import published, worlds

TEXT = "attempts: 3\nblocks: {tool: codex, model: gpt-6.2-sol}"


@pytest.fixture
def public(owner, mirrors):
    """A public benchmark of a creator, with a version and a run."""
    published.profile(owner, "team")
    return worlds.build(owner, mirrors)


@pytest.fixture
def private(owner, mirrors, public):
    """A private benchmark of the same repository, with a version and a run."""
    world = worlds.build(owner, mirrors, "ours", private=True)
    world.benchmark.source.repository = public.benchmark.source.repository
    world.benchmark.source.save()
    Spec.objects.filter(pk=world.task.spec_id).update(text="Another statement")
    return world


def run_evaluation(owner, benchmark):
    run = start_evaluation(owner, benchmark, TEXT)
    run.ungraded_attempts().update(state="done", outcome="passed")
    return run


def preview_snapshot(owner, world):
    return publications.preview(owner, world.version, "calc", "Calc")


def test_a_private_benchmark_is_neither_published_nor_contributed_and_only_counted_in_a_snapshot(
    owner, public, private
):
    for version in (private.version, run_evaluation(owner, private.benchmark).version):
        assert refusal_of(publications.publish, owner, version, "ours", "Ours", "").code == "private_benchmark"
        assert refusal_of(contributions.contribute, owner, version).code == "not_a_fork"
    snapshot = preview_snapshot(owner, public)
    assert len(snapshot.runs) == 1
    assert snapshot.private_runs == 2


def test_a_public_benchmark_takes_no_evaluation(owner, public):
    assert refusal_of(planner.plan_evaluation, owner, public.benchmark, "e", TEXT).code == "public_benchmark"
    assert refusal_of(actions.save_evaluation, owner, public.benchmark, "e", TEXT).code == "public_benchmark"


def test_a_public_benchmark_takes_no_private_route(public, client):
    clients = ["codex", "claude-code", "copilot"]
    for provider in ("compatible", "azure", "bedrock", "copilot"):
        CatalogueEntry.objects.create(provider=provider, model="in-house", clients=clients)
    CatalogueEntry.objects.create(provider="openai", model="in-house", access_class="free_tier", clients=clients)
    expected_codes = {
        "codex:in-house": "unknown_entrant",
        "claude-code:in-house": "unknown_entrant",
        "copilot:in-house": "private_client",
        "copilot:scripted-owl": "private_client",
        "codex:m@https://a.invalid": "custom_endpoint",
    }
    for name, code in expected_codes.items():
        assert refusal_of(orders.resolve_order, public.version, Order([name])).code == code
    assert "in-house" not in client.get("/models").text
    assert "in-house" not in client.get("/sitemap.xml").text


def test_a_public_run_reuses_no_verdict_and_nor_does_another_benchmark(owner, public, private, people, mirrors):
    first = run_evaluation(owner, private.benchmark)
    second = run_evaluation(owner, private.benchmark)
    assert set(second.attempts().values_list("reused", flat=True)) == set(first.attempts().values_list("pk", flat=True))

    run = launcher.start_run(owner, public.version, Order(["codex:gpt-6.2-sol"]))
    assert set(run.attempts().values_list("state", "outcome", "reused", "cell")) == {("queued", "", None, "")}

    other = worlds.build(people.outsider, mirrors, "theirs", private=True)
    Spec.objects.filter(pk=other.task.spec_id).update(text="Another statement")
    plan = planner.plan_evaluation(people.outsider, other.benchmark, "e", TEXT)
    assert {cell.identity for cell in plan.cells} == set(first.attempts().values_list("cell", flat=True))
    assert plan.verdicts == {}

    assert list(Version.objects.frozen(private.benchmark)) == [private.version]
    delete.delete_benchmark(owner, private.benchmark)
    assert not Attempt.objects.exclude(cell="").exists()


def test_a_synced_run_is_marked_and_changes_no_standing_even_if_it_claims_a_public_benchmark(owner, public):
    standings = version_scores.load_standings(public.version)
    attempt_count = Attempt.objects.count()
    token = api_tokens.create_token(owner, "Laptop", ["fullbench:write"])
    laptop = Client(headers={"Authorization": f"Bearer {token}"})
    record = run_records.build_record(public.run).as_json()
    [path] = {laptop.post("/api/sync", record, "application/json").json()["path"] for _ in range(2)}
    assert version_scores.load_standings(public.version) == standings
    assert Attempt.objects.count() == attempt_count
    assert SyncedRun.objects.count() == 1

    laptop.force_login(owner.user)
    assert "Self-reported" in laptop.get(path).text
    assert [field.name for field in SyncedRun._meta.get_fields() if field.is_relation] == ["workspace", "sent_by"]
    for body in (b"\xff", json.dumps(record | {"tasks": ["other"]}), json.dumps(record | {"self_reported": False})):
        assert laptop.post("/api/sync", body, "application/json").json()["error"]["code"] == "bad_record"


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"])
def test_a_synced_run_with_a_date_that_cannot_be_shown_is_refused(owner, public, moment):
    record = run_records.build_record(public.run).as_json() | {"started_at": moment}
    assert refusal_of(receiver.receive_run, owner, json.dumps(record).encode()).code == "bad_record"


def test_the_runs_of_a_deleted_private_benchmark_are_still_counted(owner, public, private):
    run_evaluation(owner, private.benchmark)
    assert preview_snapshot(owner, public).private_runs == 2
    delete.delete_benchmark(owner, private.benchmark)
    assert preview_snapshot(owner, public).private_runs == 2


def test_no_cell_is_paid_for_twice(owner, private):
    first = start_evaluation(owner, private.benchmark, TEXT, idempotency_key="once")
    assert start_evaluation(owner, private.benchmark, TEXT, idempotency_key="once") == first
    assert start_evaluation(owner, private.benchmark, TEXT) == first
    assert first.attempts().count() == 6

    first.attempts().filter(repetition=1).update(state="done", outcome="failed")
    second = start_evaluation(owner, private.benchmark, TEXT.replace("attempts: 3", "attempts: 4"))
    assert second.attempts().exclude(reused=None).count() == 2
    assert second.attempts().count() == 8
