"""Credits, the quota and the queue."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest
from django.db import connection, transaction

from benchmarks.runs.costs import billing
from benchmarks.runs.launch import estimates, launcher
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Attempt, Run
from fullbench.credits import ledger
from fullbench.credits.models import Entry
from fullbench.errors import Refusal
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from fullbench.workspaces.models import Member, User
from tests.support.versions import frozen

NOTHING = Order(["nothing"])
BOTH_CONTROLS = Order(["nothing", "reference"])


@pytest.fixture
def owner(people, settings):
    """A primary owner with 70 credits, where a run of one entrant takes 60."""
    settings.ATTEMPT_CREDITS = 5
    settings.CONTACT = "help@example.org"
    ledger.grant(User.objects.create_superuser("staff@example.org"), people.owner.workspace, 70, "Welcome")
    return people.primary_owner


def start_at_once(member, versions):
    """Starts a run on each version in a thread of its own, and returns the runs' ids or the refusals' codes."""
    barrier = threading.Barrier(len(versions))

    def start(version):
        try:
            thread_member = Member.objects.get(pk=member.pk)
            barrier.wait()
            return launcher.start_run(thread_member, version, NOTHING).pk
        except Refusal as refusal:
            return refusal.code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(versions)) as pool:
        return list(pool.map(start, versions))


def end_attempt(attempt, outcome):
    Attempt.objects.filter(pk=attempt.pk).update(state="done" if outcome == "failed" else "failed", outcome=outcome)
    attempt.refresh_from_db()
    with transaction.atomic():
        billing.settle(attempt)


@pytest.mark.integration
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("code", ["insufficient_credits", "quota_exceeded"])
def test_of_runs_that_race_for_the_last_credits_or_quota_exactly_one_starts(owner, settings, code):
    if code == "quota_exceeded":
        settings.ATTEMPT_CREDITS = 1
        settings.MONTHLY_ATTEMPTS = 23
    versions = [frozen(owner.workspace, name) for name in "abcd"]
    for _ in range(3):
        results = start_at_once(owner, versions)
        [run] = Run.objects.filter(pk__in=[result for result in results if result != code])
        assert results.count(code) == 3
        assert ledger.balance(owner.workspace) == 70 - 12 * settings.ATTEMPT_CREDITS
        assert Attempt.objects.filter(state="queued").count() == 12
        launcher.cancel_run(owner, run)


@pytest.mark.integration
@pytest.mark.django_db(transaction=True)
def test_a_double_click_starts_one_run(owner):
    version = frozen(owner.workspace)
    first, second = start_at_once(owner, [version, version])
    assert first == second
    assert Attempt.objects.count() == 12
    assert ledger.balance(owner.workspace) == 10


def test_an_order_sent_again_after_its_run_has_ended_starts_nothing(owner):
    version = frozen(owner.workspace)
    order = replace(NOTHING, idempotency_key="once")
    run = launcher.start_run(owner, version, order)
    Attempt.objects.update(state="done", outcome="failed")
    assert launcher.start_run(owner, version, order) == run
    assert Run.objects.count() == 1


def test_the_estimate_and_the_refusal_give_the_figures_and_whom_to_ask(owner):
    version = frozen(owner.workspace)
    estimate = estimates.estimate_run(owner, version, BOTH_CONTROLS)
    assert estimate.credits == 120
    assert estimate.balance == 70
    assert estimate.quota == 24
    assert estimate.quota_left == 2000
    with pytest.raises(Refusal, match=r"120 credits, and the workspace has 70\. Ask the operator \(help@example.org\)"):
        launcher.start_run(owner, version, BOTH_CONTROLS)
    assert Run.objects.count() == 0
    assert Entry.objects.count() == 1


def test_each_attempt_is_charged_once_at_the_reserved_price_and_our_failures_are_refunded(owner, settings):
    version = frozen(owner.workspace)
    run = launcher.start_run(owner, version, NOTHING)
    settings.ATTEMPT_CREDITS = 6
    first, second, third, *_ = run.attempts().order_by("pk")
    end_attempt(first, "failed")
    end_attempt(second, "provider_error")
    end_attempt(third, "infra_error")
    assert launcher.cancel_run(owner, run) == 9
    assert ledger.balance(owner.workspace) == 60
    assert billing.quota_left(owner.workspace) == 1998

    assert estimates.estimate_run(owner, version, NOTHING).credits == 60
    assert launcher.start_run(owner, version, NOTHING) == run
    for attempt in run.ungraded_attempts():
        end_attempt(attempt, "failed")
    assert sorted(Entry.objects.filter(kind="charge").values_list("amount", flat=True)) == [-6] * 10 + [-5] * 2
    assert ledger.balance(owner.workspace) == 0
    assert billing.quota_left(owner.workspace) == 1988


def test_the_quota_is_monthly_staff_can_change_it_and_private_runs_take_none(owner, settings, admin_client):
    settings.ATTEMPT_CREDITS = 0
    workspace = owner.workspace
    admin_client.post(f"/admin/workspaces/workspace/{workspace.pk}/change/", {"monthly_attempts": 12})
    launcher.start_run(owner, frozen(workspace, "public"), NOTHING)
    launcher.start_run(owner, frozen(workspace, "private", private=True), NOTHING)
    assert billing.quota_left(workspace) == 0
    Attempt.objects.exclude(quota_month=None).update(quota_month=date(2026, 1, 1))
    assert billing.quota_left(workspace) == 12


def test_staff_grant_credits_in_the_admin_and_cannot_take_the_balance_below_zero(owner, admin_client):
    grant = {"workspace": owner.workspace_id, "subject": "A correction"}
    assert "has 70" in admin_client.post("/admin/credits/entry/add/", grant | {"amount": -71}).text
    assert admin_client.post("/admin/credits/entry/add/", grant | {"amount": -70}).status_code == 302
    assert ledger.balance(owner.workspace) == 0
    assert admin_client.get("/admin/credits/entry/").status_code == 200
    with pytest.raises(Refusal, match="Only staff"):
        ledger.grant(owner.user, owner.workspace, 1, "Mine")


def test_nothing_rewrites_the_ledger(owner):
    entry = Entry.objects.first()
    for rewrite in (entry.save, entry.delete, Entry.objects.all().delete, lambda: Entry.objects.update(amount=9)):
        with pytest.raises(TypeError, match="append-only"):
            rewrite()


def test_workspaces_and_entrants_take_turns(people):
    for member, name in ((people.primary_owner, "a"), (people.primary_owner, "b"), (people.outsider, "c")):
        launcher.start_run(member, frozen(member.workspace, name), BOTH_CONTROLS)
    entrants = [leases.claim(JOB_KINDS[Attempt]).entrant for _ in range(4)]
    assert [entrant.run.version.benchmark.name for entrant in entrants] == ["a", "c", "a", "c"]
    assert [entrant.setup.facts.name for entrant in entrants] == ["nothing", "nothing", "reference", "reference"]
