"""The billing tab of a workspace's settings, and the webhook that Stripe calls."""

import re
from datetime import timedelta

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from fullbench.credits import ledger, payments, prices
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import sanitize
from fullbench.web.forms import Form, ParsedField
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces.models import Role

_FAILURES_SHOWN_FOR = timedelta(days=30)
_MICRODOLLARS_PER_CENT = 10**4


def _parse_credits(typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}([, ][0-9]{3}){1,2}", typed):
        raise Refusal(Code.BAD_AMOUNT, "Give a whole number of credits, such as 1,000.")
    return int(re.sub(r"\D", "", typed))


class BuyForm(Form):
    credits = ParsedField(_parse_credits, widget=forms.TextInput({"inputmode": "numeric", "size": 10}))
    fields_by_code = {Code.BAD_AMOUNT: "credits"}


class Billing(SettingsPage):
    """The settings tab that shows the balance, the prices and the ledger, and sells credits."""

    template = "credits/billing.html"

    def context(self) -> Context:
        workspace = self.member.workspace
        price_list = prices.price_list()
        return {
            "balance": ledger.balance(workspace),
            "prices": price_list,
            "has_prices": any(price_list.values()),
            "is_on_sale": payments.is_on_sale(),
            "price_of_100": 100 * settings.CREDIT_CENTS * _MICRODOLLARS_PER_CENT,
            "ask_the_operator": ledger.ask_the_operator(),
            # Stripe sends the buyer back with the session's id in the query.
            "purchase": workspace.purchases.filter(session=sanitize(self.request.GET.get("paid", ""))).first(),
            "failed": workspace.purchases.filter(entry=None, failed_at__gt=timezone.now() - _FAILURES_SHOWN_FOR),
            "sheet": self.paginate(workspace.ledger.reverse()),
            "panels": self.panels("billing"),
        }

    @action(Role.PRIMARY_OWNER, BuyForm)
    def buy(self, data: Context) -> HttpResponse:
        checkout_url = payments.start_checkout(self.member, data["credits"], site.origin() + self.request.path)
        return self.done(url=checkout_url)


@csrf_exempt
@require_POST
def stripe_webhook(request: HttpRequest) -> HttpResponse:
    """Receives a payment event from Stripe, and adds the purchased credits or marks the purchase as failed.

    Answers 204, or 400 if the signature is not valid. Stripe sends an event again until it gets a 2xx status.
    """
    try:
        payments.handle_webhook(request.body, request.headers.get("Stripe-Signature", ""))
    except Refusal as refusal:
        return HttpResponse(refusal.message, "text/plain", status=400)
    return HttpResponse(status=204)
