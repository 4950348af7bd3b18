"""Buying credits, with a stand-in for Stripe's API and webhooks that are signed as Stripe signs them."""

import hmac
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

import pytest
from django.db import connection
from django.test import Client

from fullbench.credits import ledger
from sandboxes.network import socket_servers

SECRET, KEY = "whsec_made_up", "sk_test_made_up"


@pytest.fixture
def stripe(settings):
    """The sessions that it was asked for."""
    asked = []

    class Api(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode())))
            session = {"id": f"cs_{len(asked)}", "object": "checkout.session", "url": f"{settings.STRIPE_URL}/pay"}
            key = self.headers["authorization"].removeprefix("Bearer ")
            status, body = 200, session
            if (self.path, key) != ("/v1/checkout/sessions", KEY):
                status, body = 401, {"error": {"message": f"Invalid API Key provided: {key[:8]}****{key[-4:]}"}}
            # As on a new account, Managed Payments is on unless the request turns it off.
            elif asked[-1].get("managed_payments[enabled]") != "false":
                status, body = 400, {"error": {"message": "Invalid line_items[0]: the product tax code is missing."}}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *args):
            pass

    with socket_servers.serve_on_loopback(Api) as port:
        settings.STRIPE_KEY, settings.STRIPE_WEBHOOK_SECRET, settings.CREDIT_CENTS = KEY, SECRET, 2
        settings.STRIPE_URL = f"http://127.0.0.1:{port}"
        yield asked


@pytest.fixture
def buy(stripe, people, browse):
    url = f"/workspaces/{people.owner.workspace_id}/billing"
    return lambda credits: browse("primary_owner").post(url, {"do": "buy", "credits": credits})


def send(kind="completed", secret=SECRET, age=0, **changes):
    session = {"id": "cs_1", "payment_status": "paid", "amount_total": 2000, "currency": "usd"} | changes
    body = json.dumps({"object": "event", "type": f"checkout.session.{kind}", "data": {"object": session}})
    stamp = int(time.time()) - age
    signature = f"t={stamp},v1={hmac.digest(secret.encode(), f'{stamp}.{body}'.encode(), 'sha256').hex()}"
    client = Client(enforce_csrf_checks=True)
    return client.post("/stripe/webhook", body, "application/json", headers={"stripe-signature": signature}).status_code


def test_checkout_is_for_the_price_and_coming_back_credits_nothing(buy, stripe, people, browse):
    assert buy(" 1,000 ").url.endswith("/pay")
    [asked] = stripe
    assert (asked["mode"], asked["line_items[0][price_data][unit_amount]"]) == ("payment", "2000")
    back = "/" + asked["success_url"].replace("{CHECKOUT_SESSION_ID}", "cs_1").split("/", 3)[3]
    assert ("as soon as Stripe confirms" in browse("owner").get(back).text, ledger.balance(people.owner.workspace)) == (
        True,
        0,
    )
    send()
    assert "1,000 credits came through" in browse("owner").get(back).text


@pytest.mark.parametrize(
    ("events", "statuses", "credits"),
    [
        pytest.param([{}, {}, {"kind": "async_payment_succeeded"}], [204] * 3, 1000, id="twice"),
        pytest.param([{"payment_status": "unpaid"}, {"kind": "async_payment_failed"}], [204] * 2, 0, id="never paid"),
        pytest.param(
            [{"kind": "async_payment_succeeded"}, {"payment_status": "unpaid"}], [204] * 2, 1000, id="out of order"
        ),
        pytest.param([{"age": 3600}], [400], 0, id="replayed"),
        pytest.param([{"age": 3600}, {}], [400, 204], 1000, id="late, and sent again"),
        pytest.param([{"secret": "another"}, {"secret": ""}], [400] * 2, 0, id="a bad signature"),
        pytest.param([{"amount_total": 1501}], [204], 750, id="a discount"),
        pytest.param([{"amount_total": 2400}], [204], 1000, id="a tax"),
        pytest.param([{"currency": "jpy"}, {"id": "cs_other"}], [204] * 2, 0, id="not ours"),
    ],
)
def test_exactly_what_was_paid_is_credited_at_the_price_of_the_checkout(
    buy, people, settings, events, statuses, credits
):
    buy("1000")
    settings.CREDIT_CENTS = 50
    assert ([send(**event) for event in events], ledger.balance(people.owner.workspace)) == (statuses, credits)


@pytest.mark.django_db(transaction=True)
def test_one_event_sent_four_times_at_once_credits_once(buy, people):
    buy("1000")
    gate = threading.Barrier(4)

    def at_once(_):
        gate.wait()
        try:
            return send()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert (list(pool.map(at_once, range(4))), ledger.balance(people.owner.workspace)) == ([204] * 4, 1000)


def test_with_no_secret_set_no_webhook_is_believed(buy, people, settings):
    buy("1000")
    settings.STRIPE_WEBHOOK_SECRET = ""
    assert (send(secret=""), ledger.balance(people.owner.workspace)) == (400, 0)


def test_a_bad_amount_or_a_failure_at_stripe_is_said_and_nothing_is_recorded(buy, people, settings):
    assert "Buy from 25 to 500,000" in buy("3").context["refused"].errors["credits"][0]
    assert "whole number" in buy("1.5").context["refused"].errors["credits"][0]
    settings.STRIPE_KEY = "wrong"
    assert ("nothing was charged" in buy("100").text, people.owner.workspace.purchases.count()) == (True, 0)


def test_the_reason_that_stripe_gives_is_logged_without_the_key(buy, settings, caplog):
    settings.STRIPE_KEY = "sk_test_revoked_9876"
    buy("100")
    assert "status 401" in caplog.text
    assert "Invalid API Key provided: [key]" in caplog.text
    assert "9876" not in caplog.text


def test_a_delayed_payment_is_awaited_and_then_credited(buy, people, browse):
    buy("1000")
    back = f"/workspaces/{people.owner.workspace_id}/billing?paid=cs_1"
    send(payment_status="unpaid")
    assert "as soon as Stripe confirms" in browse("owner").get(back).text
    assert ledger.balance(people.owner.workspace) == 0
    send("async_payment_succeeded")
    assert "1,000 credits came through" in browse("owner").get(back).text


@pytest.mark.parametrize("query", ["?paid=cs_1", ""])
def test_a_delayed_payment_that_fails_is_said_to_have_failed(buy, people, browse, query):
    buy("1000")
    send(payment_status="unpaid")
    send("async_payment_failed", payment_status="unpaid")
    page = browse("owner").get(f"/workspaces/{people.owner.workspace_id}/billing{query}").text
    assert "failed. No credits were added" in page
    assert "as soon as Stripe confirms" not in page
    assert ledger.balance(people.owner.workspace) == 0


def test_running_out_of_credits_that_are_on_sale_links_to_billing(stripe, world, browse, settings):
    settings.VALIDATION_CREDITS = 1000
    invalid = next(task for task in world.tasks if task.validity == "invalid")
    page = browse("primary_owner").post(world.urls["tasks"], {"do": "validate", "chosen": invalid.commit.sha}).text
    assert re.search(rf'under Billing: <a href="[^"]+{world.urls["billing"]}"', page)
    assert "Ask the operator" not in page


def test_the_ledger_names_the_task_of_each_charge(world):
    workspace, attempt = world.benchmark.workspace, world.run.attempts().first()
    for job in (world.task.validation, attempt):
        ledger.charge(workspace, job)
    assert list(workspace.ledger.filter(kind="charge").values_list("subject", flat=True)) == [
        f"validation {world.task.validation.pk}, of task {world.task} in calc",
        f"attempt {attempt.pk}, on task {attempt.task.ref} of calc",
    ]
