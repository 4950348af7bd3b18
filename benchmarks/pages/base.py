"""What every page of one benchmark has: the stepper, and a body that follows the work as it goes."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import draft_costs
from benchmarks.tasks.states import TaskCounts
from fullbench.errors import Refusal
from fullbench.hooks import Step
from fullbench.util.text import one_line
from fullbench.util.values import digest_of
from fullbench.web.forms import CheckedRowsField, Form, format_refusal
from fullbench.web.pages import Context, SignedInPage


class BenchmarkPage(SignedInPage):
    # The name of the step that it belongs to.
    step: ClassVar[str]
    benchmark: Benchmark

    def find(self, **address: Any) -> None:
        self.benchmark = get_object_or_404(Benchmark.objects.visible_to(self.user), pk=address["pk"])
        self.load_member(self.benchmark.workspace_id)

    def get(self, request: HttpRequest) -> HttpResponse:
        # The page asks again every few seconds, and is sent only if it has changed.
        return HttpResponse(status=204) if request.headers.get("Fullbench-Seen") == self.seen else self.show()

    @cached_property
    def steps(self) -> list[Step]:
        return steps.all_steps(self.benchmark, self.census)

    @cached_property
    def census(self) -> TaskCounts:
        return TaskCounts(self.benchmark)

    @property
    def next_step(self) -> Step | None:
        return steps.next_step(self.steps)

    @property
    def elsewhere(self) -> Step | None:
        """The next step, unless this page is where it is done."""
        step = self.next_step
        if not step or step.name != self.step:
            return step
        # Every page of these two steps has their buttons, unless the cure for a failure lies on another page.
        is_listed_here = step.name in ("Specs", "Validate") and not (step.comes_first and step.state == "failed")
        return None if step.page == self.request.path or is_listed_here else step

    @cached_property
    def seen(self) -> str:
        return digest_of(
            [[[step.state, step.summary, step.done, step.total] for step in self.steps], self.live_state()]
        )

    def live_state(self) -> object:
        """Whatever else on the page can change by itself."""
        return None


class TaskPage(BenchmarkPage):
    task: Task

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.task = Task.objects.get_by_commit(self.benchmark, address["sha"])


class VersionPage(BenchmarkPage):
    step = "Run"
    version: Version

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.version = get_object_or_404(Version.objects.frozen(self.benchmark), number=address["number"])


class SelectionForm(Form):
    chosen = CheckedRowsField(error_messages={"required": "Tick at least one row first."})


class PricedForm(Form):
    # Whether the page said that drafting would be on the workspace's key.
    priced = forms.BooleanField(required=False)


class CommitListPage(BenchmarkPage):
    """A list of commits, with a search, filters and pages."""

    def listed(self, commits: QuerySet[Any], filters: Mapping[str, tuple[str, int, Q]]) -> Context:
        """Each filter has a label, a count and a condition. One that would show nothing is not offered."""
        search, show = one_line(self.request.GET.get("q", ""))[:200], self.request.GET.get("show", "")
        if search:
            commits = commits.filter(Q(message__icontains=search) | Q(sha__startswith=search.lower()))
        if show in filters:
            commits = commits.filter(filters[show][2])
        related = commits.select_related("task__spec", "task__draft", "task__validation", "task__preparation")
        return {
            "search": search,
            "show": show if show in filters else "",
            "filters": [(key, label, size) for key, (label, size, _) in filters.items() if size or key == show],
            "sheet": self.paginate(related.reverse()),
            "ticked": self.request.POST.getlist("chosen"),
        }

    def by_column(self, column: str, labels: Mapping[str, str]) -> dict[str, tuple[str, int, Q]]:
        sizes = self.census.count_by(column)
        return {key: (label, sizes[key], Q(**{column: key})) for key, label in labels.items()}

    def drafting_cost(self) -> str:
        try:
            estimate = draft_costs.estimate_drafting(self.benchmark)
        except Refusal as refusal:
            return format_refusal(refusal)
        return estimate.in_words if estimate else ""

    def chosen(self, data: Context) -> list[Task]:
        return Task.objects.for_commits(self.benchmark, data["chosen"])
