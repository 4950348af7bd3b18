"""The page on which a person chooses a model to draft specs, reads the estimate, and agrees to it."""

from functools import cached_property

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from benchmarks.pages.base import BenchmarkPage
from benchmarks.tasks.specs import draft_costs, drafters, spec_actions
from benchmarks.tasks.specs.draft_costs import DraftingEstimate
from benchmarks.tasks.specs.draft_requests import DraftRequest
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.util.values import digest_of
from fullbench.web.forms import Form, dollars_field
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class ModelForm(Form):
    model = forms.CharField(help_text="As PROVIDER:MODEL, or a model's name if you give an endpoint.", max_length=250)
    endpoint = forms.CharField(
        required=False, help_text="The base URL of a self-hosted or Azure model.", max_length=500
    )
    budget = dollars_field("Budget, in US dollars", "Drafting pauses before it might pass this. Default: $100.")
    fields_by_code = {Code.BAD_ARGUMENT: "model", Code.NO_KEY: "model", Code.BUDGET_TOO_SMALL: "budget"}


class ConfirmDraftsForm(Form):
    """The hidden field that confirms drafting, which is the digest of the estimate that was shown."""

    terms = forms.CharField(widget=forms.HiddenInput)


class ModelDraftPage(BenchmarkPage):
    template = "benchmarks/model_drafts.html"
    step = "Specs"

    @cached_property
    def choices(self) -> ModelForm:
        """The form with the model. It is in the address, so a confirmation is posted to the same choices."""
        return ModelForm(self.request.GET or None, initial={"model": drafters.suggest_model(self.member.workspace)})

    @cached_property
    def estimate(self) -> DraftingEstimate | None:
        try:
            if self.choices.is_valid():
                budget = self.choices.cleaned_data["budget"]
                return draft_costs.estimate_drafting(self.benchmark, self._draft_request(), budget)
        except Refusal as refusal:
            self.choices.add_refusal(refusal)
        return None

    def context(self) -> Context:
        estimate = self.estimate
        return {"estimate": estimate, "choices": self.choices, "terms": digest_of(estimate) if estimate else ""}

    @action(Role.OWNER, ConfirmDraftsForm)
    def draft(self, data: Context) -> HttpResponse:
        if not self.estimate or data["terms"] != digest_of(self.estimate):
            raise Refusal(Code.ESTIMATE_CHANGED, "The estimate has changed.", "Read it again.")
        budget = self.choices.cleaned_data["budget"]
        jobs = spec_actions.draft_specs(self.member, self.benchmark, self._draft_request(), True, budget)
        return self.done(f"Drafting {format_count(jobs.count(), 'spec')}.", reverse("specs", args=[self.benchmark.pk]))

    def _draft_request(self) -> DraftRequest:
        typed = self.choices.cleaned_data
        return DraftRequest(model=drafters.parse_model_choice(typed["model"], typed["endpoint"]))
