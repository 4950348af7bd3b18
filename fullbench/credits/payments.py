"""Selling credits through Stripe Checkout. Only Stripe's signed word that a session is paid adds any."""

import json
import logging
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

if TYPE_CHECKING:
    from stripe import StripeError

logger = logging.getLogger(__name__)

# Stripe's least for a payment in US dollars, and our own most.
LEAST_CENTS, MOST_CENTS = 50, 1_000_000
# A delayed method of payment completes its session unpaid, and the second comes when the money does.
_EVENTS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_FAILURE = "checkout.session.async_payment_failed"
_KEY = re.compile(r"\b[a-z]k_(?:live|test|org)_[\w*]+")


def is_on_sale() -> bool:
    return bool(settings.STRIPE_KEY and settings.STRIPE_WEBHOOK_SECRET)


def start_checkout(member: Member, credits: int, back: str) -> str:
    """Returns the address of Stripe's page, which leads `back` afterwards."""
    import stripe

    member.require(Role.PRIMARY_OWNER, member.workspace_id)
    if not is_on_sale():
        raise Refusal(Code.NOT_ON_SALE, "Credits are not sold here.", "Ask the operator for some.")
    price = settings.CREDIT_CENTS
    if not LEAST_CENTS <= credits * price <= MOST_CENTS:
        raise Refusal(
            Code.BAD_AMOUNT, f"Buy from {-(-LEAST_CENTS // price):,} to {MOST_CENTS // price:,} credits at a time."
        )
    client = stripe.StripeClient(
        settings.STRIPE_KEY,
        base_addresses={"api": settings.STRIPE_URL} if settings.STRIPE_URL else {},
        http_client=stripe.RequestsClient(timeout=20),
    )
    product: Any = {"name": f"{format_count(credits, 'Fullbench credit')} for {member.workspace}"}
    try:
        session = client.v1.checkout.sessions.create(
            {
                "mode": "payment",
                # A new account has this on. Stripe would then be the seller, and would demand a tax code.
                "managed_payments": {"enabled": False},
                "line_items": [
                    {
                        "quantity": 1,
                        "price_data": {"currency": "usd", "unit_amount": credits * price, "product_data": product},
                    }
                ],
                "customer_email": member.user.email,
                "success_url": f"{back}?paid={{CHECKOUT_SESSION_ID}}",
                "cancel_url": back,
            }
        )
    except stripe.StripeError as error:
        logger.error("Stripe made no Checkout session: %s", _reason(error))
        raise Fault("Stripe could not start the payment, and nothing was charged.") from error
    member.workspace.purchases.create(session=session.id, credits=credits, cents_each=price, created_by=member.user)
    return str(session.url)


def _reason(error: "StripeError") -> str:
    """Returns what Stripe said, less the operator's key, which it may quote whole or with its middle hidden."""
    said = _KEY.sub("[key]", one_line(error.user_message or "").replace(settings.STRIPE_KEY, "[key]"))
    return f"{type(error).__name__}, status {error.http_status}, request {error.request_id}: {said[:1000]}"


def take_event(body: bytes, signature: str) -> None:
    """Stripe sends an event until it is acknowledged, in any order, and signs each sending afresh."""
    import stripe

    try:
        if not is_on_sale():
            raise ValueError
        stripe.WebhookSignature.verify_header(body.decode(), signature, settings.STRIPE_WEBHOOK_SECRET, 300)
        event = json.loads(body)
    except (ValueError, stripe.SignatureVerificationError) as error:
        raise Refusal(Code.BAD_SIGNATURE, "That is not signed by Stripe, or was signed too long ago.") from error
    if event["type"] in _EVENTS and (session := event["data"]["object"])["payment_status"] == "paid":
        _credit(session["id"], session["amount_total"], session["currency"])
    elif event["type"] == _FAILURE:
        Purchase.objects.filter(session=event["data"]["object"]["id"], entry=None).update(failed_at=Now())


@transaction.atomic
def _credit(session: str, cents: int, currency: str) -> None:
    # The operator's Stripe account may sell other things too.
    if not (purchase := Purchase.objects.select_for_update().filter(session=session).first()) or purchase.entry_id:
        return
    if currency != "usd":
        logger.error("The Checkout session %s was paid in %s, and must be credited by hand.", session, currency)
        return
    # A discount buys fewer, and a tax buys no more.
    credits = min(purchase.credits, cents // purchase.cents_each)
    purchase.entry = purchase.workspace.ledger.create(
        kind=Entry.Kind.PURCHASE,
        amount=credits,
        subject=f"Paid {format_dollars(cents * 10**4)}",
        created_by=purchase.created_by,
    )
    purchase.save(update_fields=["entry"])
