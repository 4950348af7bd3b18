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


def _whole(typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}([, ][0-9]{3}){1,2}", typed):
        raise Refusal(Code.BAD_AMOUNT, "Give a whole number of credits, such as 1,000.")
    return int(re.sub(r"\D", "", typed))


class BuyForm(Form):
    credits = ParsedField(_whole, widget=forms.TextInput({"inputmode": "numeric", "size": 10}))
    fields_by_code = {Code.BAD_AMOUNT: "credits"}


class Billing(SettingsPage):
    template = "credits/billing.html"

    def context(self) -> Context:
        workspace = self.member.workspace
        return {
            "balance": ledger.balance(workspace),
            "prices": prices.price_list(),
            "hundred": settings.CREDIT_CENTS * 10**6 if payments.is_on_sale() else None,
            "contact": ledger.ask_the_operator(),
            "purchase": workspace.purchases.filter(session=sanitize(self.request.GET.get("paid", ""))).first(),
            "failed": workspace.purchases.filter(entry=None, failed_at__gt=timezone.now() - _FAILURES_SHOWN_FOR),
            "sheet": self.paginate(workspace.ledger.reverse()),
            "panels": self.panels("billing"),
        }

    @action(Role.PRIMARY_OWNER, BuyForm)
    def buy(self, data: Context) -> HttpResponse:
        return self.done(url=payments.start_checkout(self.member, data["credits"], site.origin() + self.request.path))


@csrf_exempt
@require_POST
def stripe_webhook(request: HttpRequest) -> HttpResponse:
    try:
        payments.take_event(request.body, request.headers.get("Stripe-Signature", ""))
    except Refusal as refusal:
        return HttpResponse(refusal.message, "text/plain", status=400)
    return HttpResponse(status=204)
