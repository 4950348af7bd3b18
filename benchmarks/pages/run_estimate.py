"""The web page on which a person chooses entrants, reads the estimate, and confirms a run or a pilot.

The chosen entrants and options are in the URL's query string, so an estimate can be linked to.
"""

import secrets
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from django import forms
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.urls import reverse
from django.utils.http import urlencode

from benchmarks import credentials
from benchmarks.pages.base import VersionPage
from benchmarks.runs.costs import budgets
from benchmarks.runs.launch import estimates, launcher, orders, pilots
from benchmarks.runs.launch.estimates import Estimate
from benchmarks.runs.launch.orders import REPETITIONS, Order
from benchmarks.runs.launch.version_plan import VersionPlan, plan_run
from benchmarks.runs.models import CatalogueEntry, Run
from benchmarks.runs.setups import scripted_models
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.workspace_clients import WorkspaceClients
from fullbench import hooks
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.hooks import Step
from fullbench.jobs.models import JobState
from fullbench.util.text import format_exact_dollars
from fullbench.web.forms import Form, dollars_field
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role, Workspace
from sandboxes.clients import PUBLIC_CLIENTS
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import PROVIDERS


class EntrantsField(forms.MultipleChoiceField):
    """A list of entrants' names. It takes any printable name, so that the planner can say why one is unknown."""

    def valid_value(self, value: str) -> bool:
        return value.isprintable()


class OrderForm(Form):
    entrant = EntrantsField(error_messages={"required": "Choose at least one entrant."})
    repetitions = forms.TypedChoiceField(
        choices=[("", "The fewest that a page needs"), *((count, str(count)) for count in REPETITIONS)],
        coerce=int,
        required=False,
        empty_value=None,
        help_text="More repetitions add little precision. More tasks do.",
    )
    budget = dollars_field(
        "Budget, in US dollars",
        "The run pauses before it might pass this. Default: $100, or as much as a limit that you give allows.",
    )
    limit = dollars_field(
        "Limit an attempt, in US dollars", "An attempt is stopped and graded at this cost. Default: $20."
    )
    fields_by_code = {
        Code.UNKNOWN_ENTRANT: "entrant",
        Code.WITHDRAWN_MODEL: "entrant",
        Code.MIXED_DEMO: "entrant",
        Code.TOO_MANY_ENTRANTS: "entrant",
        Code.PRICE_UNKNOWN: "entrant",
        Code.BUDGET_TOO_SMALL: "budget",
    }


class ConfirmForm(Form):
    """The hidden fields that confirm a run: its estimate's confirmation digest, and an idempotency key."""

    terms = forms.CharField(widget=forms.HiddenInput)
    once = forms.CharField(max_length=100, widget=forms.HiddenInput)


class ConfirmPilotForm(Form):
    """The hidden field that confirms a pilot, which is its estimate's confirmation digest."""

    pilot_terms = forms.CharField(widget=forms.HiddenInput)


class EntrantChoice(NamedTuple):
    """A checkbox that chooses one entrant, on the form that starts a run."""

    name: str
    title: str
    details: str


class EntrantGroup(NamedTuple):
    """A titled group of entrant checkboxes on the form that starts a run.

    `provider_without_key` is set if these entrants need a provider for which the workspace has no key.
    """

    title: str
    choices: list[EntrantChoice]
    provider_without_key: Provider | None = None
    # The catalogue suggests no model for its client, so it is closed until it is opened or has a choice.
    is_folded: bool = False
    is_ticked: bool = False


class StartRunPage(VersionPage):
    """The web page on which a person chooses entrants and options, reads the estimate, and starts a run or a pilot."""

    template = "benchmarks/start_run.html"

    @cached_property
    def choices(self) -> OrderForm:
        """The form that holds the run's entrants and options.

        It is also posted with each confirmation, so that a change made after the estimate was shown is noticed.
        """
        data = self.request.POST if "repetitions" in self.request.POST else self.request.GET
        return OrderForm(data or None)

    @cached_property
    def plan(self) -> VersionPlan | None:
        """The run plan for the entrants and options on the form, or None if the form is not filled in or has errors.

        If planning is refused, the refusal is added to the form's errors.
        """
        plan = None
        try:
            if self.choices.is_valid():
                plan = plan_run(self.member, self.version, self._order())
                budgets.require_room(plan.caps.budget, plan.minimum_budget)
        except Refusal as refusal:
            self.choices.add_refusal(refusal)
        self.choices.focus_on_error()
        return None if self.choices.errors else plan

    @cached_property
    def estimate(self) -> Estimate | None:
        return estimates.build_estimate(self.plan) if self.plan else None

    @cached_property
    def pilot_attempts_left(self) -> int:
        return pilots.pilot_probes(self.version).unfinished().count()

    @property
    def elsewhere(self) -> Step | None:
        return None

    def context(self) -> Context:
        plan = self.plan
        context: Context = {
            "version": self.version,
            "plan": plan,
            "estimate": self.estimate,
            "entrant_groups": _entrant_groups(self.member.workspace, self.choices["entrant"].value() or []),
            "ticked": self.choices["entrant"].value() or [],
            "once": secrets.token_hex(16),
        }
        if not plan:
            return context
        return context | {
            "sentences": estimates.describe_plan(plan),
            "warnings": hooks.collect_run_warnings(self.version, tuple(setup.name for setup in plan.setups)),
            "ask_the_operator": ledger.ask_the_operator(),
            "panels": self.panels("start-run"),
            "pilot": pilots.plan_pilot(self.member, self.version, self._order()),
            "pilot_error": self._last_pilot_error(plan),
        }

    def live_state(self) -> object:
        return [self.pilot_attempts_left, ledger.balance(self.member.workspace)]

    def obstacle(self, name: str) -> str:
        if not self.plan or self.plan.missing_keys:
            return "It needs a provider key."
        if name == "pilot":
            return "A pilot is under way." if self.pilot_attempts_left else ""
        return estimates.describe_shortfall(self.plan)

    @action(Role.MEMBER)
    def update_estimate(self, data: Context) -> HttpResponse:
        """Redirects to this web page with the form's choices in the query string, so that it shows their estimate."""
        query = {name: self.request.POST.getlist(name) for name in OrderForm.base_fields}
        return self.done(url=f"{self.request.path}?{urlencode(query, doseq=True)}")

    @action(Role.PRIMARY_OWNER, ConfirmForm)
    def start(self, data: Context) -> HttpResponse:
        order = replace(self._order(), confirmed=data["terms"], idempotency_key=data["once"])
        run = launcher.start_run(self.member, self.version, order)
        return self.done(url=run.get_absolute_url())

    @action(Role.PRIMARY_OWNER, ConfirmPilotForm)
    def pilot(self, data: Context) -> HttpResponse:
        pilots.start_pilot(self.member, self.version, replace(self._order(), confirmed=data["pilot_terms"]))
        return self.done()

    def _order(self) -> Order:
        if not self.choices.is_valid():
            raise Refusal(Code.BAD_ORDER, "Fix the choices first.")
        data = self.choices.cleaned_data
        return Order(data["entrant"], data["repetitions"], data["budget"], data["limit"])

    def _last_pilot_error(self, plan: VersionPlan) -> str:
        """Returns the error of the latest pilot attempt by any setup in the plan, or an empty string if it had none.

        Pilot attempts that were created before the workspace last stored a provider key are ignored.
        """
        newer_keys = self.member.workspace.keys.filter(created_at__gt=OuterRef("created_at"))
        probes = pilots.pilot_probes(self.version).filter(~Exists(newer_keys), setup__digest__in=plan.setup_digests)
        last = probes.order_by("pk").last()
        return last.error if last and last.state in (JobState.FAILED, JobState.PAUSED) else ""


def resume_url(run: Run) -> str:
    """Returns the URL of the web page that starts runs, with its form filled in to resume this run."""
    order = orders.order_to_resume(run)
    query = {
        "entrant": order.entrants,
        "repetitions": order.repetitions or "",
        "budget": format_exact_dollars(order.budget),
        "limit": format_exact_dollars(order.limit),
    }
    path = reverse("start-run", args=[run.version.benchmark_id, run.version.number])
    return f"{path}?{urlencode(query, doseq=True)}"


def _entrant_groups(workspace: Workspace, ticked: Collection[str]) -> list[EntrantGroup]:
    """Returns the entrants on offer: a group for each client, and one for the controls and the scripted models."""
    entries = list(CatalogueEntry.objects.on_offer())
    groups = []
    other_groups = []
    free_choices = [EntrantChoice(name, name, "a control, never ranked") for name in CONTROLS]
    for client in (*PUBLIC_CLIENTS.values(), *WorkspaceClients(workspace).own()):
        suggested = [entry for entry in entries if client.name in entry.clients]
        choices = [
            EntrantChoice(f"{client.name}:{entry.model}", entry.model, _describe_entry(entry))
            for entry in suggested or [entry for entry in entries if entry.can_run_in(client)]
        ]
        scripted = [
            EntrantChoice(f"{client.name}:{model}", model, f"made up, in {client.title}")
            for model in scripted_models.MODELS
        ]
        if suggested:
            provider = PROVIDERS[suggested[0].provider]
            groups.append(
                EntrantGroup(client.title, choices, None if credentials.has_key(workspace, provider) else provider)
            )
            free_choices += scripted
        else:
            is_ticked = any(name.startswith(f"{client.name}:") for name in ticked)
            other_groups.append(EntrantGroup(client.title, [*choices, *scripted], is_folded=True, is_ticked=is_ticked))
    return [*groups, EntrantGroup("With no key and no model cost", free_choices), *other_groups]


def _describe_entry(entry: CatalogueEntry) -> str:
    prices = entry.prices()
    price = f"${prices.input} in, ${prices.output} out" if prices.can_be_capped else "price unknown"
    return f"{price} · cutoff {entry.cutoff or 'unknown'}"
