from django import forms
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse

from benchmarks.pages.base import CommitListPage, PricedForm, SelectionForm
from benchmarks.tasks import exclusions, states
from benchmarks.tasks.specs import spec_actions
from fullbench.error_codes import Code
from fullbench.util.text import format_count
from fullbench.web.forms import Form
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining.models import IneligibleReason


class ReasonForm(Form):
    reason = forms.CharField(
        label="Reason for excluding",
        help_text="10 to 500 characters. It is published with every later version.",
        widget=forms.TextInput({"size": 60}),
    )
    fields_by_code = {Code.BAD_REASON: "reason"}


class ExcludeForm(SelectionForm, ReasonForm):
    # Other buttons share its form in the page.
    use_required_attribute = False


class DraftForm(SelectionForm, PricedForm):
    pass


class MinedCommitsPage(CommitListPage):
    template, step = "benchmarks/commits.html", "Mine"

    def context(self) -> Context:
        commits, is_eligible = self.benchmark.source.window_commits(), Q(reason="")
        standings = self.by_column("standing", states.STANDINGS)
        filters = {
            "eligible": ("eligible", self.census.count_by("standing").total(), is_eligible),
            **{key: (label, size, is_eligible & only) for key, (label, size, only) in standings.items()},
            **{
                key: (IneligibleReason(key).label, size, Q(reason=key))
                for key, size in commits.count_by_reason().items()
            },
        }
        return self.listed(commits.annotate(**states.state_annotations("task__")), filters) | {
            "cost": self.drafting_cost()
        }

    @action(Role.OWNER, DraftForm)
    def draft(self, data: Context) -> HttpResponse:
        jobs = spec_actions.draft_specs(self.member, self.benchmark, self.chosen(data), data["priced"])
        return self.done(f"Drafting {format_count(jobs.count(), 'spec')}.")

    @action(Role.PRIMARY_OWNER, ExcludeForm)
    def exclude(self, data: Context) -> HttpResponse:
        with transaction.atomic():
            for task in (tasks := self.chosen(data)):
                exclusions.exclude_commit(self.member, task, data["reason"])
        return self.done(f"Excluded {format_count(len(tasks), 'commit')}.")

    @action(Role.PRIMARY_OWNER, SelectionForm)
    def include(self, data: Context) -> HttpResponse:
        for task in (tasks := [task for task in self.chosen(data) if task.exclusion]):
            exclusions.include_commit(self.member, task)
        return self.done(f"Put {format_count(len(tasks), 'commit')} back.")
