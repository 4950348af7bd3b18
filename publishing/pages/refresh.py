"""The pages on which a benchmark or a suite is refreshed, once or on a schedule."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.models import Benchmark
from benchmarks.suites.models import Suite
from fullbench.util.text import parse_dollars
from fullbench.web.forms import Form, ParsedField
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces.models import Role
from publishing.models import RefreshSchedule, Subject
from publishing.refreshing import schedules


class RefreshForm(Form):
    every = forms.ChoiceField(
        label="How often",
        choices=[
            ("", "Once, now"),
            *((period, f"Now, and every {period}") for period in RefreshSchedule.Period.values),
        ],
        required=False,
    )
    budget = ParsedField(
        parse_dollars, label="Budget, in US dollars", help_text="Each refresh stops at this model cost."
    )
    entrants = forms.CharField(
        label="New entrants", required=False, help_text="Optional. As CLIENT:MODEL, with spaces between."
    )


class RefreshPage(SignedInPage):
    template = "publishing/refresh.html"
    subject: Subject

    def find(self, **address: Any) -> None:
        model: Any = Suite if address["of_suite"] else Benchmark
        self.subject = get_object_or_404(model.objects.filter(workspace__members__user=self.user), pk=address["pk"])
        self.load_member(self.subject.workspace_id)

    def context(self) -> Context:
        return {
            "schedule": schedules.find_schedule(self.subject),
            "latest": schedules.refreshes_of(self.subject).order_by("pk").last(),
        }

    @action(Role.PRIMARY_OWNER, RefreshForm)
    def start(self, data: Context) -> HttpResponse:
        entrants = data["entrants"].replace(",", " ").split()
        if data["every"]:
            schedules.set_schedule(self.member, self.subject, data["every"], data["budget"], entrants)
        else:
            schedules.queue_refresh(self.member, self.subject, data["budget"], entrants)
        return self.done("The workers will refresh it, and mail the primary owner.")

    @action(Role.PRIMARY_OWNER)
    def stop(self, data: Context) -> HttpResponse:
        schedules.stop_refreshing(self.member, self.subject)
        return self.done("It will not be refreshed. Runs that have started go on, within their budget.")
