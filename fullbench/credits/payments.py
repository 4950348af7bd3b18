"""Sells credits through Stripe Checkout. Credits are added only by a signed webhook that says a session is paid."""

import json
import logging
import math
import re
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from fullbench.credits.models import Entry, Purchase
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.util.text import format_count, format_dollars, one_line
from fullbench.workspaces.models import Member, Role

# Stripe's library is slow to load, so each function imports it when it is needed.
if TYPE_CHECKING:
    from stripe import StripeError

logger = logging.getLogger(__name__)

# The minimum is Stripe's for a payment in US dollars. The maximum is ours.
MIN_CENTS = 50
MAX_CENTS = 1_000_000

# A delayed method of payment completes its session unpaid, and sends the second event when the money arrives.
_PAYMENT_EVENTS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_FAILURE_EVENT = "checkout.session.async_payment_failed"
_MAX_SIGNATURE_AGE_SECONDS = 300
_STRIPE_KEY = re.compile(r"\b[a-z]k_(?:live|test|org)_[\w*]+")


def is_on_sale() -> bool:
    """Returns whether the operator has set Stripe up, so that credits can be bought."""
    return bool(settings.STRIPE_KEY and settings.STRIPE_WEBHOOK_SECRET)


def start_checkout(member: Member, credits: int, return_url: str) -> str:
    """Records a purchase of credits, creates its Stripe Checkout session, and returns the URL of Stripe's payment page.

    That page leads to `return_url` afterwards. No credits are added until Stripe's webhook reports the payment. Only
    the primary owner may buy. Refuses if credits are not on sale, or if the total is outside MIN_CENTS to MAX_CENTS.
    """
    import stripe

    member.require(Role.PRIMARY_OWNER, member.workspace_id)
    if not is_on_sale():
        raise Refusal(Code.NOT_ON_SALE, "Credits are not sold here.", "Ask the operator for some.")
    price = settings.CREDIT_CENTS
    if not MIN_CENTS <= credits * price <= MAX_CENTS:
        message = f"Buy from {math.ceil(MIN_CENTS / price):,} to {MAX_CENTS // price:,} credits at a time."
        raise Refusal(Code.BAD_AMOUNT, message)
    client = stripe.StripeClient(
        settings.STRIPE_KEY,
        base_addresses={"api": settings.STRIPE_URL} if settings.STRIPE_URL else {},
        http_client=stripe.RequestsClient(timeout=20),
    )
    try:
        session = client.v1.checkout.sessions.create(_session_parameters(member, credits, price, return_url))
    except stripe.StripeError as error:
        logger.error("Stripe made no Checkout session: %s", _describe_without_key(error))
        raise Fault("Stripe could not start the payment, and nothing was charged.") from error
    member.workspace.purchases.create(session=session.id, credits=credits, cents_each=price, created_by=member.user)
    return str(session.url)


def handle_webhook(body: bytes, signature: str) -> None:
    """Verifies the signature of a Stripe event, and adds the credits for a paid purchase or marks a purchase as failed.

    Stripe may send an event twice, and may send events in any order.
    """
    event = _verified_event(body, signature)
    if event["type"] in _PAYMENT_EVENTS:
        session = event["data"]["object"]
        if session["payment_status"] == "paid":
            _credit_purchase(session["id"], session["amount_total"], session["currency"])
    elif event["type"] == _FAILURE_EVENT:
        Purchase.objects.filter(session=event["data"]["object"]["id"], entry=None).update(failed_at=Now())


def _session_parameters(member: Member, credits: int, cents_each: int, return_url: str) -> Any:
    price_data = {
        "currency": "usd",
        "unit_amount": credits * cents_each,
        "product_data": {"name": f"{format_count(credits, 'Fullbench credit')} for {member.workspace}"},
    }
    return {
        "mode": "payment",
        # A new Stripe account has this on. Stripe would then be the seller, and would demand a tax code.
        "managed_payments": {"enabled": False},
        "line_items": [{"quantity": 1, "price_data": price_data}],
        "customer_email": member.user.email,
        "success_url": f"{return_url}?paid={{CHECKOUT_SESSION_ID}}",
        "cancel_url": return_url,
    }


def _describe_without_key(error: "StripeError") -> str:
    """Returns a one-line description of a Stripe error, with the operator's Stripe API key redacted.

    Stripe's message may quote the key whole, or with its middle hidden.
    """
    message = one_line(error.user_message or "").replace(settings.STRIPE_KEY, "[key]")
    message = _STRIPE_KEY.sub("[key]", message)
    return f"{type(error).__name__}, status {error.http_status}, request {error.request_id}: {message[:1000]}"


def _verified_event(body: bytes, signature: str) -> Any:
    import stripe

    refusal = Refusal(Code.BAD_SIGNATURE, "That is not signed by Stripe, or was signed too long ago.")
    # With no secret set, anyone could make a valid signature.
    if not is_on_sale():
        raise refusal
    try:
        # Stripe signs each delivery separately, so the limit on age does not lose an event that is sent again.
        stripe.WebhookSignature.verify_header(
            body.decode(), signature, settings.STRIPE_WEBHOOK_SECRET, _MAX_SIGNATURE_AGE_SECONDS
        )
        return json.loads(body)
    except (ValueError, stripe.SignatureVerificationError) as error:
        raise refusal from error


@transaction.atomic
def _credit_purchase(session_id: str, cents: int, currency: str) -> None:
    purchase = Purchase.objects.select_for_update().filter(session=session_id).first()
    # An unknown session is no error, since the operator's Stripe account may sell other things too.
    if not purchase or purchase.entry_id:
        return
    if currency != "usd":
        logger.error("The Checkout session %s was paid in %s, and must be credited by hand.", session_id, currency)
        return
    # A discount buys fewer credits, and a tax buys no more.
    credits = min(purchase.credits, cents // purchase.cents_each)
    purchase.entry = purchase.workspace.ledger.create(
        kind=Entry.Kind.PURCHASE,
        amount=credits,
        subject=f"Paid {format_dollars(cents * 10**4)}",
        created_by=purchase.created_by,
    )
    purchase.save(update_fields=["entry"])
