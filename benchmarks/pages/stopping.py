"""The page that lists a benchmark's work under way, and stops it."""

from django import forms
from django.http import HttpResponse

from benchmarks import stopping
from benchmarks.pages.base import BenchmarkPage
from fullbench.text import count
from fullbench.web.forms import Form
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role


class WorkForm(Form):
    work = forms.ChoiceField(choices=[(kind, kind) for kind in stopping.KINDS])


class StopWork(BenchmarkPage):
    template, step = "benchmarks/stop.html", ""

    def context(self) -> Context:
        rows = []
        for kind, size in stopping.under_way(self.benchmark).items():
            work = stopping.KINDS[kind]
            rows.append({"kind": kind, "left": count(size, work.noun), "may_stop": self.member.holds(work.role)})
        return {"rows": rows}

    def changing(self) -> object:
        return stopping.under_way(self.benchmark)

    @action(Role.OWNER, WorkForm)
    def stop(self, data: Context) -> HttpResponse:
        return self.done(stopping.in_words(stopping.stop(self.member, self.benchmark, [data["work"]])))
