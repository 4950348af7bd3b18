"""Choosing entrants, reading the estimate, and confirming it. The order is in the address, so it can be linked to."""

import secrets
from dataclasses import replace
from functools import cached_property

from django import forms
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.urls import reverse
from django.utils.http import urlencode

from benchmarks.pages.base import VersionPage
from benchmarks.runs.costs import budgets
from benchmarks.runs.launch import estimates, launcher, orders, pilots
from benchmarks.runs.launch.estimates import Estimate
from benchmarks.runs.launch.orders import REPETITIONS, Order
from benchmarks.runs.models import CatalogueEntry, Probe, Run
from benchmarks.runs.setups import credentials, scripted_models
from benchmarks.runs.setups.controls import CONTROLS
from fullbench import hooks
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.hooks import Step
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_exact_dollars
from fullbench.web.forms import Form, dollars_field
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from sandboxes.clients import PUBLIC_CLIENTS
from sandboxes.providers.table import PROVIDERS


class Entrants(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return value.isprintable()


class OrderForm(Form):
    entrant = Entrants(error_messages={"required": "Choose at least one entrant."})
    repetitions = forms.TypedChoiceField(
        choices=[(each, each) for each in REPETITIONS],
        coerce=int,
        help_text="More tasks buy precision; these hardly do.",
    )
    budget = dollars_field(
        "Budget, in US dollars",
        "The run pauses before it might pass this. Default: $100, or as much as a limit that you give allows.",
    )
    limit = dollars_field(
        "Limit an attempt, in US dollars", "An attempt is stopped and graded at this cost. Default: $20."
    )
    fields_by_code = dict.fromkeys(
        [Code.UNKNOWN_ENTRANT, Code.WITHDRAWN_MODEL, Code.MIXED_DEMO, Code.TOO_MANY_ENTRANTS, Code.PRICE_UNKNOWN],
        "entrant",
    ) | {Code.BUDGET_TOO_SMALL: "budget"}


class ConfirmForm(Form):
    terms = forms.CharField(widget=forms.HiddenInput)
    once = forms.CharField(max_length=100, widget=forms.HiddenInput)


class StartRunPage(VersionPage):
    template = "benchmarks/start_run.html"

    @cached_property
    def choices(self) -> OrderForm:
        """They are sent with the confirmation too, so that one changed since the estimate is not passed over."""
        return OrderForm((self.request.POST if "repetitions" in self.request.POST else self.request.GET) or None)

    @cached_property
    def estimate(self) -> Estimate | None:
        estimate = None
        try:
            if self.choices.is_valid():
                estimate = estimates.estimate_run(self.member, self.version, self._order())
                budgets.require_room(estimate.budget_microdollars, estimate.least_budget_microdollars)
        except Refusal as refusal:
            self.choices.add_refusal(refusal)
        self.choices.focus_on_error()
        return None if self.choices.errors else estimate

    @property
    def elsewhere(self) -> Step | None:
        return None

    def context(self) -> Context:
        context: Context = {"version": self.version, "estimate": self.estimate, "offers": self._offers()}
        context |= {"ticked": self.choices["entrant"].value() or [], "once": secrets.token_hex(16)}
        if not self.estimate:
            return context
        # A failure says nothing of another entrant, or of a newer key.
        newer_keys = self.member.workspace.keys.filter(created_at__gt=OuterRef("created_at"))
        ours = self._pilots().filter(~Exists(newer_keys), setup__digest__in=self.estimate.setups)
        last, keyless = ours.order_by("pk").last(), self.estimate.missing_keys
        pilot = pilots.plan_pilot(self.member, self.version, self._order())
        return context | {
            "contact": ledger.ask_the_operator(),
            "pilot": pilot,
            "piloting": self._pilots().unfinished().count(),
            "panels": self.panels("start-run"),
            "cautions": hooks.collect_run_warnings(self.version, self.estimate.entrants),
            "pilot_error": last.error if last and last.state in (JobState.FAILED, JobState.PAUSED) else "",
            "keyless": [provider for provider in PROVIDERS.values() if provider.key_variable in keyless],
        }

    def live_state(self) -> object:
        return [self._pilots().unfinished().count(), ledger.balance(self.member.workspace)]

    def obstacle(self, name: str) -> str:
        if not (estimate := self.estimate) or estimate.missing_keys:
            return "It needs a provider key."
        if name == "pilot":
            return "A pilot is under way." if self._pilots().unfinished().exists() else ""
        if estimate.credits > estimate.balance:
            return "The workspace has too few credits."
        return "Too little of this month's quota is left." if (estimate.quota or 0) > (estimate.quota_left or 0) else ""

    @action(Role.MEMBER)
    def reckon(self, data: Context) -> HttpResponse:
        chosen = {name: self.request.POST.getlist(name) for name in OrderForm.base_fields}
        return self.done(url=f"{self.request.path}?{urlencode(chosen, doseq=True)}")

    @action(Role.PRIMARY_OWNER, ConfirmForm)
    def start(self, data: Context) -> HttpResponse:
        order = replace(self._order(), confirmed=data["terms"], idempotency_key=data["once"])
        run = launcher.start_run(self.member, self.version, order)
        return self.done(url=f"{self.version.get_absolute_url()}?run={run.number}")

    @action(Role.PRIMARY_OWNER, ConfirmForm)
    def pilot(self, data: Context) -> HttpResponse:
        # The pilot follows from the same entrants and budget, so the run's terms stand for it too.
        estimates.confirmed_estimate(self.member, self.version, replace(self._order(), confirmed=data["terms"]))
        pilots.start_pilot(self.member, self.version, self._order())
        return self.done()

    def _order(self) -> Order:
        if not self.choices.is_valid():
            raise Refusal(Code.BAD_ORDER, "Mend the choices first.")
        data = self.choices.cleaned_data
        return Order(data["entrant"], data["repetitions"], data["budget"], data["limit"])

    def _pilots(self) -> JobQuerySet[Probe]:
        return pilots.pilot_probes(self.version)

    def _offers(self) -> list[Context]:
        entries, workspace = list(CatalogueEntry.objects.on_offer()), self.member.workspace
        keyless = {name: each for name, each in PROVIDERS.items() if not credentials.has_key(workspace, each)}
        real: list[Context] = [
            {
                "title": client.title,
                "lacks": keyless.get(client.provider),
                "entrants": [(f"{name}:{e.model}", e.model, _facts(e)) for e in entries if name in e.clients],
            }
            for name, client in PUBLIC_CLIENTS.items()
        ]
        made_up = [
            (f"{name}:{model}", model, f"made up, in {PUBLIC_CLIENTS[name].title}")
            for name in PUBLIC_CLIENTS
            for model in scripted_models.MODELS
        ]
        free = [*((name, name, "a control, never ranked") for name in CONTROLS), *made_up]
        return [*real, {"title": "With no key and no model cost", "entrants": free}]


def resume_url(run: Run) -> str:
    """The address of the estimate for what is left of it."""
    order = orders.order_to_resume(run)
    money = {"budget": format_exact_dollars(order.budget), "limit": format_exact_dollars(order.limit)}
    query = urlencode({"entrant": order.entrants, "repetitions": order.repetitions or "", **money}, doseq=True)
    return f"{reverse('start-run', args=[run.version.benchmark_id, run.version.number])}?{query}"


def _facts(entry: CatalogueEntry) -> str:
    prices = entry.prices()
    price = f"${prices.input} in, ${prices.output} out" if prices.can_be_capped else "price unknown"
    return f"{price} · cutoff {entry.cutoff or 'unknown'}"
