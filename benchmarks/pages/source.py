from dataclasses import dataclass

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from benchmarks import creating, deleting, offering, private
from benchmarks.pages.base import BenchmarkPage
from benchmarks.tasks import states
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.web.forms import Form, Parsed
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining import dates, postings, pulls, sources
from mining.models import Reason


class WindowForm(Form):
    since = Parsed(dates.parse, label="From", help_text="Such as 2026-03-01, or 1 Mar 2026.")
    until = Parsed(dates.parse, required=False, help_text="Optional. Left empty, new commits are mined each week.")
    fields_by_code = {Code.BAD_WINDOW: "since"}


class RenameForm(Form):
    name = forms.CharField(help_text="Only your workspace sees it.")
    fields_by_code = dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name")


class DeleteForm(Form):
    name = forms.CharField(label="Type its name to confirm")
    fields_by_code = {Code.NOT_CONFIRMED: "name"}


@dataclass(frozen=True)
class Stage:
    """A row of the funnel: a total, or a loss on the way to the next one."""

    label: str
    size: int
    # The filter that lists it.
    show: str
    kind: str


class Source(BenchmarkPage):
    template, step = "benchmarks/source.html", "Mine"

    def context(self) -> Context:
        reasons, standings = self.benchmark.source.window_commits().by_reason(), self.census.by("standing")
        eligible = standings.total()
        funnel = [
            Stage("Commits in the window", eligible + sum(reasons.values()), "", "total"),
            *(Stage(Reason(reason).label, size, reason, "loss") for reason, size in reasons.items()),
            Stage("Eligible", eligible, "eligible", "total"),
            *(Stage(label, standings[key], key, "loss") for key, label in states.LEFT_OUT.items() if standings[key]),
            *(Stage(label, standings[key], key, "wait") for key, label in states.WAITING.items() if standings[key]),
            Stage("Ready tasks", standings["ready"], "ready", "total"),
        ]
        source = self.benchmark.source
        return {
            "source": source,
            "mining": self.steps[0],
            "funnel": funnel,
            "lack": offering.lack(source.rules),
            "why_it_stays": deleting.obstacle(self.benchmark),
            "undated": postings.caveat(source),
            "basis": pulls.basis(source) if source.tuning.unit == "pull_requests" else "",
        }

    def form_options(self, name: str) -> Context:
        source = self.benchmark.source
        initial = {
            "mine": {"since": str(source.since), "until": str(source.until or "")},
            "rename": {"name": self.benchmark.name},
        }
        return {"initial": initial.get(name, {})}

    @action(Role.OWNER, RenameForm)
    def rename(self, data: Context) -> HttpResponse:
        creating.rename(self.member, self.benchmark, data["name"])
        return self.done(f"It is now named {self.benchmark}.")

    @action(Role.OWNER, WindowForm)
    def mine(self, data: Context) -> HttpResponse:
        sources.move_window(self.member, self.benchmark.source, data["since"], data["until"])
        private.mine(self.member, self.benchmark)
        return self.done()

    @action(Role.PRIMARY_OWNER, DeleteForm)
    def erase(self, data: Context) -> HttpResponse:
        if data["name"].lower() != self.benchmark.name:
            raise Refusal(Code.NOT_CONFIRMED, f"Its name is {self.benchmark}.")
        deleting.delete_benchmark(self.member, self.benchmark)
        return self.done(f"Deleted {self.benchmark} and its files.", reverse("benchmarks"))
