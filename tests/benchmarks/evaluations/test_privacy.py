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
from benchmarks.runs.models import Attempt, Version
from benchmarks.runs.results import version_scores
from benchmarks.tasks.models import Spec
from fullbench.errors import Refusal
from fullbench.workspaces import api_tokens, provider_keys
from publishing.actions import publications, snapshot_builder
from publishing.community import contributions
from tests.support import published, worlds

TEXT = "attempts: 3\nblocks: {tool: codex, model: gpt-6.2-sol}"


@pytest.fixture
def both(people, mirrors, settings, tmp_path):
    """A public benchmark, and a private one of the same repository."""
    settings.DATA_DIR, owner = tmp_path, people.primary_owner
    public, ours = worlds.build(owner, mirrors), worlds.build(owner, mirrors, "ours", private=True)
    ours.benchmark.source.repository = public.benchmark.source.repository
    ours.benchmark.source.save()
    Spec.objects.filter(pk=ours.task.spec_id).update(text="Another statement")
    provider_keys.add_key(owner, "openai", "made-up-key-0123456789")
    published.profile(owner, "team")
    return owner, public, ours


def evaluated(owner, benchmark, text=TEXT, name="e"):
    run = actions.start_evaluation(owner, planner.plan_evaluation(owner, benchmark, name, text))
    run.ungraded_attempts().update(state="done", outcome="passed")
    return run


def code(action, *arguments):
    with pytest.raises(Refusal) as refused:
        action(*arguments)
    return refused.value.code


def test_a_private_benchmark_is_neither_published_nor_contributed_and_only_counted_in_a_snapshot(both):
    owner, public, ours = both
    for version in (ours.version, evaluated(owner, ours.benchmark).version):
        assert code(publications.publish, owner, version, "ours", "Ours", "") == "private_benchmark"
        assert code(contributions.contribute, owner, version) == "not_a_fork"
    common = snapshot_builder._measurement_fields(
        public.version, version_scores.load_standings(public.version), owner.workspace.creator
    )
    assert (len(common["runs"]), common["private_runs"]) == (1, 2)


def test_a_public_benchmark_takes_no_evaluation_and_no_other_route(both, client):
    owner, public, _ = both
    assert code(planner.plan_evaluation, owner, public.benchmark, "e", TEXT) == "public_benchmark"
    assert code(actions.save_evaluation, owner, public.benchmark, "e", TEXT) == "public_benchmark"
    clients = {"clients": ["codex", "claude-code", "copilot"]}
    for provider in ("compatible", "azure", "bedrock", "copilot"):
        CatalogueEntry.objects.create(provider=provider, model="in-house", **clients)
    CatalogueEntry.objects.create(provider="openai", model="in-house", access_class="free_tier", **clients)
    names = [
        "codex:in-house",
        "claude-code:in-house",
        "copilot:in-house",
        "copilot:scripted-owl",
        "codex:m@https://a.invalid",
    ]
    assert [code(orders.resolve_order, public.version, orders.Order([name])) for name in names] == [
        *["unknown_entrant"] * 2,
        *["private_client"] * 2,
        "custom_endpoint",
    ]
    assert "in-house" not in client.get("/models").text + client.get("/sitemap.xml").text


def test_a_public_run_reuses_no_verdict_and_nor_does_another_benchmark(both, people, mirrors):
    owner, public, ours = both
    first, second = evaluated(owner, ours.benchmark), evaluated(owner, ours.benchmark)
    assert set(second.attempts().values_list("reused", flat=True)) == set(first.attempts().values_list("pk", flat=True))
    run = launcher.start_run(owner, public.version, orders.Order(["codex:gpt-6.2-sol"]))
    assert set(run.attempts().values_list("state", "outcome", "reused", "cell")) == {("queued", "", None, "")}
    theirs = worlds.build(people.outsider, mirrors, "theirs", private=True)
    Spec.objects.filter(pk=theirs.task.spec_id).update(text="Another statement")
    plan = planner.plan_evaluation(people.outsider, theirs.benchmark, "e", TEXT)
    assert ({cell.identity for cell in plan.cells}, plan.verdicts) == (
        set(first.attempts().values_list("cell", flat=True)),
        {},
    )
    assert list(Version.objects.frozen(ours.benchmark)) == [ours.version]
    delete.delete_benchmark(owner, ours.benchmark)
    assert not Attempt.objects.exclude(cell="").exists()


def test_a_synced_run_is_marked_and_changes_no_standing_even_if_it_claims_a_public_benchmark(both):
    owner, public, _ = both
    before, rows = version_scores.load_standings(public.version), Attempt.objects.count()
    sender = Client(
        headers={"Authorization": f"Bearer {api_tokens.create_token(owner, 'Laptop', ['fullbench:write'])}"}
    )
    record = run_records.build_record(public.run).as_json()
    paths = {sender.post("/api/sync", record, "application/json").json()["path"] for _ in range(2)}
    assert (version_scores.load_standings(public.version), Attempt.objects.count(), SyncedRun.objects.count()) == (
        before,
        rows,
        1,
    )
    sender.force_login(owner.user)
    assert "Self-reported" in sender.get(*paths).text
    assert [field.name for field in SyncedRun._meta.get_fields() if field.is_relation] == ["workspace", "sent_by"]
    for bad in (b"\xff", json.dumps(record | {"tasks": ["other"]}), json.dumps(record | {"self_reported": False})):
        assert sender.post("/api/sync", bad, "application/json").json()["error"]["code"] == "bad_record"


def test_a_synced_run_with_a_date_that_cannot_be_shown_is_refused(both):
    owner, public, _ = both
    for moment in ("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"):
        record = run_records.build_record(public.run).as_json() | {"started_at": moment}
        assert code(receiver.receive_run, owner, json.dumps(record).encode()) == "bad_record"


def test_the_runs_of_a_deleted_private_benchmark_are_still_counted(both):
    owner, public, ours = both
    evaluated(owner, ours.benchmark)

    def counted():
        return publications.preview(owner, public.version, "calc", "Calc").private_runs

    assert counted() == 2
    delete.delete_benchmark(owner, ours.benchmark)
    assert counted() == 2


def test_no_cell_is_paid_for_twice(both, settings):
    owner, _, ours = both

    def start(text, key=""):
        return actions.start_evaluation(
            owner, planner.plan_evaluation(owner, ours.benchmark, "e", text), idempotency_key=key
        )

    first = start(TEXT, "once")
    assert (start(TEXT, "once"), start(TEXT), first.attempts().count()) == (first, first, 6)
    first.attempts().filter(repetition=1).update(state="done", outcome="failed")
    second = start(TEXT.replace("3", "4"))
    assert second.attempts().exclude(reused=None).count() == 2
    assert second.attempts().count() == 8
