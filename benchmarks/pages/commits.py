"""The page that lists every mined commit, eligible or not, and excludes or drafts the ticked ones."""

from django import forms
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse

from benchmarks.pages.list_base import CommitListPage, Filter, PricedForm, SelectionForm
from benchmarks.tasks import exclusions, states
from benchmarks.tasks.specs import spec_actions
from benchmarks.tasks.specs.draft_requests import DraftRequest
from fullbench.error_codes import Code
from fullbench.util.text import format_count
from fullbench.web.forms import Form
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining.models import IneligibleReason


class ReasonForm(Form):
    """A form that asks for the published reason for excluding a commit."""

    reason = forms.CharField(
        label="Reason for excluding",
        help_text="10 to 500 characters. It is published with every later version.",
        widget=forms.TextInput({"size": 60}),
    )
    fields_by_code = {Code.BAD_REASON: "reason"}


class ExcludeForm(SelectionForm, ReasonForm):
    # The other buttons share this HTML form, and the browser must not demand a reason for those.
    use_required_attribute = False


class DraftForm(SelectionForm, PricedForm):
    """A form that drafts the specs of the ticked commits."""


class MinedCommitsPage(CommitListPage):
    template = "benchmarks/commits.html"
    step = "Mine"

    def context(self) -> Context:
        commits = self.benchmark.source.window_commits()
        is_eligible = Q(reason="")
        filters = {"eligible": Filter("eligible", self.task_counts.count_by("standing").total(), is_eligible)}
        for standing, choice in self.filters_for("standing", states.STANDINGS).items():
            filters[standing] = choice._replace(condition=is_eligible & choice.condition)
        for reason, count in commits.count_by_reason().items():
            filters[reason] = Filter(IneligibleReason(reason).label, count, Q(reason=reason))
        with_states = commits.annotate(**states.state_annotations("task__"))
        return {**self.list_context(with_states, filters), "drafting_cost": self.drafting_cost()}

    @action(Role.OWNER, DraftForm)
    def draft(self, data: Context) -> HttpResponse:
        request = DraftRequest(among=self.selected_tasks(data))
        jobs = spec_actions.draft_specs(self.member, self.benchmark, request, data["priced"])
        return self.done(f"Drafting {format_count(jobs.count(), 'spec')}.")

    @action(Role.PRIMARY_OWNER, ExcludeForm)
    def exclude(self, data: Context) -> HttpResponse:
        with transaction.atomic():
            tasks = self.selected_tasks(data)
            for task in tasks:
                exclusions.exclude_commit(self.member, task, data["reason"])
        return self.done(f"Excluded {format_count(len(tasks), 'commit')}.")

    @action(Role.PRIMARY_OWNER, SelectionForm)
    def include(self, data: Context) -> HttpResponse:
        tasks = [task for task in self.selected_tasks(data) if task.exclusion]
        for task in tasks:
            exclusions.include_commit(self.member, task)
        return self.done(f"Put {format_count(len(tasks), 'commit')} back.")
