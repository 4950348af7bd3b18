"""Credits, the quota and the queue."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest
from django.db import connection, transaction

from benchmarks.runs.costs import billing, budgets
from benchmarks.runs.execution import attempt_job
from benchmarks.runs.launch import estimates, launcher
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Attempt, Probe, Run
from fullbench.credits import ledger
from fullbench.credits.models import Entry
from fullbench.errors import Refusal
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from fullbench.workspaces.models import Member, User
from tests.support.versions import frozen

pytestmark = pytest.mark.django_db(transaction=True)
NOTHING = Order(["nothing"])


@pytest.fixture
def owner(people, settings):
    """With credits for one run, and a few more."""
    settings.ATTEMPT_CREDITS, settings.CONTACT = 5, "help@example.org"
    ledger.grant(User.objects.create_superuser("staff@example.org"), people.owner.workspace, 70, "Welcome")
    return people.primary_owner


def at_once(member, *orders):
    """Starts each on its version, in threads, and returns the runs' ids or the refusals' codes."""
    gate = threading.Barrier(len(orders))

    def start(order):
        try:
            who = Member.objects.get(pk=member.pk)
            gate.wait()
            return launcher.start_run(who, *order).pk
        except Refusal as refusal:
            return refusal.code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(orders)) as pool:
        return list(pool.map(start, orders))


@pytest.mark.parametrize("short", ["insufficient_credits", "quota_exceeded"])
def test_of_runs_that_race_for_the_last_of_either_exactly_one_is_admitted(owner, settings, short):
    if short == "quota_exceeded":
        settings.ATTEMPT_CREDITS, settings.MONTHLY_ATTEMPTS = 1, 23
    versions = [frozen(owner.workspace, name) for name in "abcd"]
    for _ in range(3):
        answers = at_once(owner, *((version, NOTHING) for version in versions))
        [run] = Run.objects.filter(pk__in=[answer for answer in answers if answer != short])
        assert (answers.count(short), ledger.balance(owner.workspace)) == (3, 70 - 12 * settings.ATTEMPT_CREDITS)
        assert Attempt.objects.filter(state="queued").count() == 12
        launcher.cancel_run(owner, run)


def test_a_double_click_starts_one_run(owner):
    version = frozen(owner.workspace)
    assert len(set(at_once(owner, (version, NOTHING), (version, NOTHING)))) == 1
    assert (Attempt.objects.count(), ledger.balance(owner.workspace)) == (12, 10)


def test_an_order_sent_again_after_its_run_has_ended_starts_nothing(owner):
    version, order = frozen(owner.workspace), replace(NOTHING, idempotency_key="once")
    run = launcher.start_run(owner, version, order)
    Attempt.objects.update(state="done", outcome="failed")
    assert (launcher.start_run(owner, version, order), Run.objects.count()) == (run, 1)


def test_the_estimate_and_the_refusal_give_the_figures_and_whom_to_ask(owner):
    version, order = frozen(owner.workspace), Order(["nothing", "reference"])
    estimate = estimates.estimate_run(owner, version, order)
    assert (estimate.credits, estimate.balance, estimate.quota, estimate.quota_left) == (120, 70, 24, 2000)
    with pytest.raises(Refusal, match=r"120 credits, and the workspace has 70\. Ask the operator \(help@example.org\)"):
        launcher.start_run(owner, version, order)
    assert (Run.objects.count(), Entry.objects.count()) == (0, 1)


def end(attempt, outcome):
    Attempt.objects.filter(pk=attempt.pk).update(state="done" if outcome == "failed" else "failed", outcome=outcome)
    attempt.refresh_from_db()
    with transaction.atomic():
        billing.settle(attempt)


def test_each_attempt_is_charged_once_at_the_reserved_price_and_our_failures_are_refunded(owner, settings):
    version = frozen(owner.workspace)
    run = launcher.start_run(owner, version, NOTHING)
    settings.ATTEMPT_CREDITS = 6
    graded, limited, broken, *_ = run.attempts().order_by("pk")
    for attempt, outcome in ((graded, "failed"), (limited, "provider_error"), (broken, "infra_error")):
        end(attempt, outcome)
    assert launcher.cancel_run(owner, run) == 9
    assert (ledger.balance(owner.workspace), billing.quota_left(owner.workspace)) == (60, 1998)

    assert estimates.estimate_run(owner, version, NOTHING).credits == 60
    assert launcher.start_run(owner, version, NOTHING) == run
    for attempt in run.ungraded_attempts():
        end(attempt, "failed")
    assert sorted(Entry.objects.filter(kind="charge").values_list("amount", flat=True)) == [-6] * 10 + [-5] * 2
    assert (ledger.balance(owner.workspace), billing.quota_left(owner.workspace)) == (0, 1988)


def test_the_quota_is_a_month_s_staff_can_change_it_and_private_runs_take_none(owner, settings, admin_client):
    settings.ATTEMPT_CREDITS, workspace = 0, owner.workspace
    admin_client.post(f"/admin/workspaces/workspace/{workspace.pk}/change/", {"monthly_attempts": 12})
    for name, private in (("public", False), ("private", True)):
        launcher.start_run(owner, frozen(workspace, name, private), NOTHING)
    assert billing.quota_left(workspace) == 0
    Attempt.objects.exclude(quota_month=None).update(quota_month=date(2026, 1, 1))
    assert billing.quota_left(workspace) == 12


def test_staff_grant_in_the_admin_and_nothing_rewrites_the_ledger_or_takes_it_below_zero(owner, admin_client):
    grant = {"workspace": owner.workspace_id, "subject": "A correction"}
    assert "has 70" in admin_client.post("/admin/credits/entry/add/", grant | {"amount": -71}).text
    assert admin_client.post("/admin/credits/entry/add/", grant | {"amount": -70}).status_code == 302
    assert (ledger.balance(owner.workspace), admin_client.get("/admin/credits/entry/").status_code) == (0, 200)
    with pytest.raises(Refusal, match="Only staff"):
        ledger.grant(owner.user, owner.workspace, 1, "Mine")
    entry = Entry.objects.first()
    for rewrite in (entry.save, entry.delete, Entry.objects.all().delete, lambda: Entry.objects.update(amount=9)):
        with pytest.raises(TypeError, match="append-only"):
            rewrite()


def test_workspaces_and_entrants_take_turns(people):
    ours, theirs = people.primary_owner, people.outsider
    for who, name in ((ours, "a"), (ours, "b"), (theirs, "c")):
        launcher.start_run(who, frozen(who.workspace, name), Order(["nothing", "reference"]))
    claimed = [leases.claim(JOB_KINDS[Attempt]).entrant for _ in range(4)]
    assert [(each.run.version.benchmark.name, each.setup.facts.name) for each in claimed] == [
        *(("a", "nothing"), ("c", "nothing"), ("a", "reference"), ("c", "reference"))
    ]


def test_a_rate_limited_key_holds_back_only_its_own_attempts(people):
    ours, theirs = people.primary_owner, people.outsider
    for who in (ours, theirs):
        run = launcher.start_run(who, frozen(who.workspace), Order(["nothing", "reference"]))
        run.entrants.filter(setup__data__name="nothing").update(key_variable="OPENAI_API_KEY")
    limited = run.entrants.get(key_variable="OPENAI_API_KEY")
    attempt_job._rest_key(limited, attempt_job.playing.ProviderFault("Slow down.", retry_after=600))
    assert set(Attempt.objects.exclude(pk__in=Attempt.objects.due())) == set(limited.attempts.all())


def test_a_pilot_s_cap_covers_its_lost_tries_too(owner):
    entrant = launcher.start_run(owner, frozen(owner.workspace), NOTHING).entrants.get()
    pilot = Probe.objects.create(task=entrant.attempts.first().task, setup=entrant.setup, prices={}, cap_microdollars=9)
    pilot.tries.create(epoch=1, microdollars=5, loss="provider_error")
    assert budgets.pilot_allowance(pilot) == 4
    pilot.tries.create(epoch=2, microdollars=4, loss="provider_error")
    with pytest.raises(Refusal, match="spent all that it may"):
        budgets.pilot_allowance(pilot)
