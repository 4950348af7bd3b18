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

WEBHOOK_SECRET = "whsec_made_up"
STRIPE_KEY = "sk_test_made_up"


@pytest.fixture
def stripe_requests(settings):
    """The forms that Stripe's stand-in has been sent. A credit costs 2 cents."""
    requests = []

    class Stripe(BaseHTTPRequestHandler):
        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
            requests.append(form)
            key = self.headers["authorization"].removeprefix("Bearer ")
            if self.path != "/v1/checkout/sessions" or key != STRIPE_KEY:
                self.respond(401, {"error": {"message": f"Invalid API Key provided: {key[:8]}****{key[-4:]}"}})
            # As on a new account, Managed Payments is on unless the request turns it off.
            elif form.get("managed_payments[enabled]") != "false":
                self.respond(400, {"error": {"message": "Invalid line_items[0]: the product tax code is missing."}})
            else:
                url = f"{settings.STRIPE_URL}/pay"
                self.respond(200, {"id": f"cs_{len(requests)}", "object": "checkout.session", "url": url})

        def respond(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *args):
            pass

    with socket_servers.serve_on_loopback(Stripe) as port:
        settings.STRIPE_KEY = STRIPE_KEY
        settings.STRIPE_WEBHOOK_SECRET = WEBHOOK_SECRET
        settings.CREDIT_CENTS = 2
        settings.STRIPE_URL = f"http://127.0.0.1:{port}"
        yield requests


@pytest.fixture
def workspace(people):
    return people.owner.workspace


@pytest.fixture
def buy(stripe_requests, workspace, browse):
    """A function that sends the billing page's form, with a number of credits as it is typed."""
    url = f"/workspaces/{workspace.pk}/billing"
    return lambda credits: browse("primary_owner").post(url, {"do": "buy", "credits": credits})


def send_webhook(kind="completed", secret=WEBHOOK_SECRET, age=0, **changes):
    """Sends an event about the first session, by default that it is paid in full, and returns the status."""
    session = {"id": "cs_1", "payment_status": "paid", "amount_total": 2000, "currency": "usd"} | changes
    body = json.dumps({"object": "event", "type": f"checkout.session.{kind}", "data": {"object": session}})
    timestamp = int(time.time()) - age
    digest = hmac.digest(secret.encode(), f"{timestamp}.{body}".encode(), "sha256").hex()
    headers = {"stripe-signature": f"t={timestamp},v1={digest}"}
    client = Client(enforce_csrf_checks=True)
    return client.post("/stripe/webhook", body, "application/json", headers=headers).status_code


def test_checkout_is_for_the_price_and_coming_back_credits_nothing(buy, stripe_requests, workspace, browse):
    assert buy(" 1,000 ").url.endswith("/pay")
    [form] = stripe_requests
    assert form["mode"] == "payment"
    assert form["line_items[0][price_data][unit_amount]"] == "2000"

    return_path = "/" + form["success_url"].replace("{CHECKOUT_SESSION_ID}", "cs_1").split("/", 3)[3]
    assert "as soon as Stripe confirms" in browse("owner").get(return_path).text
    assert ledger.balance(workspace) == 0
    send_webhook()
    assert "1,000 credits came through" in browse("owner").get(return_path).text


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
    buy, workspace, settings, events, statuses, credits
):
    buy("1000")
    settings.CREDIT_CENTS = 50
    assert [send_webhook(**event) for event in events] == statuses
    assert ledger.balance(workspace) == credits


@pytest.mark.django_db(transaction=True)
def test_one_event_sent_four_times_at_once_credits_once(buy, workspace):
    buy("1000")
    barrier = threading.Barrier(4)

    def send_with_the_others(_):
        barrier.wait()
        try:
            return send_webhook()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(send_with_the_others, range(4))) == [204] * 4
    assert ledger.balance(workspace) == 1000


def test_with_no_secret_set_no_webhook_is_believed(buy, workspace, settings):
    buy("1000")
    settings.STRIPE_WEBHOOK_SECRET = ""
    assert send_webhook(secret="") == 400
    assert ledger.balance(workspace) == 0


def test_a_bad_amount_or_a_failure_at_stripe_is_shown_and_nothing_is_recorded(buy, workspace, settings):
    assert "Buy from 25 to 500,000" in buy("3").context["refused"].errors["credits"][0]
    assert "whole number" in buy("1.5").context["refused"].errors["credits"][0]
    settings.STRIPE_KEY = "wrong"
    assert "nothing was charged" in buy("100").text
    assert workspace.purchases.count() == 0


def test_the_reason_that_stripe_gives_is_logged_without_the_key(buy, settings, caplog):
    settings.STRIPE_KEY = "sk_test_revoked_9876"
    buy("100")
    assert "status 401" in caplog.text
    assert "Invalid API Key provided: [key]" in caplog.text
    assert "9876" not in caplog.text


def test_a_delayed_payment_is_awaited_and_then_credited(buy, workspace, browse):
    buy("1000")
    return_path = f"/workspaces/{workspace.pk}/billing?paid=cs_1"
    send_webhook(payment_status="unpaid")
    assert "as soon as Stripe confirms" in browse("owner").get(return_path).text
    assert ledger.balance(workspace) == 0
    send_webhook("async_payment_succeeded")
    assert "1,000 credits came through" in browse("owner").get(return_path).text


@pytest.mark.parametrize("query", ["?paid=cs_1", ""])
def test_a_delayed_payment_that_fails_is_shown_as_failed(buy, workspace, browse, query):
    buy("1000")
    send_webhook(payment_status="unpaid")
    send_webhook("async_payment_failed", payment_status="unpaid")
    page = browse("owner").get(f"/workspaces/{workspace.pk}/billing{query}").text
    assert "failed. No credits were added" in page
    assert "as soon as Stripe confirms" not in page
    assert ledger.balance(workspace) == 0


def test_running_out_of_credits_that_are_on_sale_links_to_billing(stripe_requests, world, browse, settings):
    settings.VALIDATION_CREDITS = 1000
    invalid = next(task for task in world.tasks if task.validity == "invalid")
    page = browse("primary_owner").post(world.urls["tasks"], {"do": "validate", "chosen": invalid.commit.sha}).text
    assert re.search(rf'under Billing: <a href="[^"]+{world.urls["billing"]}"', page)
    assert "Ask the operator" not in page
