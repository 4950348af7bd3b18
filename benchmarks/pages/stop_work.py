"""The page that lists a benchmark's work in progress, and stops it."""

from django import forms
from django.http import HttpResponse

from benchmarks.lifecycle import stop
from benchmarks.pages.base import BenchmarkPage
from fullbench.util.text import format_count
from fullbench.web.forms import Form
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class WorkForm(Form):
    work = forms.ChoiceField(choices=[(kind, kind) for kind in stop.KINDS])


class StopWorkPage(BenchmarkPage):
    template = "benchmarks/stop.html"
    step = ""

    def context(self) -> Context:
        rows = []
        for kind, size in stop.work_in_progress(self.benchmark).items():
            work = stop.KINDS[kind]
            may_stop = self.member.has_role(work.role)
            rows.append({"kind": kind, "remaining": format_count(size, work.noun), "may_stop": may_stop})
        return {"rows": rows}

    def live_state(self) -> object:
        return stop.work_in_progress(self.benchmark)

    @action(Role.OWNER, WorkForm)
    def stop(self, data: Context) -> HttpResponse:
        stopped = stop.stop_work(self.member, self.benchmark, [data["work"]])
        return self.done(stop.describe_stopped(stopped))
