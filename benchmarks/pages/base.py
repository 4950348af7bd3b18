"""The base classes of a benchmark's pages, which show its steps and update themselves while work goes on."""

from functools import cached_property
from typing import Any, ClassVar

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.runs.results import version_scores
from benchmarks.suites.models import Suite
from benchmarks.tasks.models import Task
from benchmarks.tasks.states import TaskCounts
from fullbench.hooks import Step, StepState
from fullbench.util.values import digest_of
from fullbench.web.pages import SignedInPage


class BenchmarkPage(SignedInPage):
    """The base class of the signed-in web pages about one benchmark, which only its workspace's members can see.

    The browser polls such a page, sending the `state_digest` that it last saw. The answer is an empty 204 response
    until that digest changes.
    """

    # The name of the step that the page belongs to.
    step: ClassVar[str]
    benchmark: Benchmark

    def find(self, **address: Any) -> None:
        self.benchmark = get_object_or_404(Benchmark.objects.visible_to(self.user), pk=address["pk"])
        self.load_member(self.benchmark.workspace_id)

    def get(self, request: HttpRequest) -> HttpResponse:
        if request.headers.get("Fullbench-Seen") == self.state_digest:
            return HttpResponse(status=204)
        return self.show()

    @cached_property
    def task_counts(self) -> TaskCounts:
        return TaskCounts(self.benchmark)

    @cached_property
    def steps(self) -> list[Step]:
        return steps.all_steps(self.benchmark, self.task_counts)

    @property
    def mining_step(self) -> Step:
        return self.steps[0]

    @property
    def next_step(self) -> Step | None:
        return steps.next_step(self.steps)

    @property
    def next_step_elsewhere(self) -> Step | None:
        """The benchmark's next step, unless the web page that is being shown is the one on which that step is done."""
        step = self.next_step
        if not step or step.name != self.step:
            return step
        if step.page == self.request.path:
            return None
        # Every page of these two steps has their buttons, but the fix for a failure may be on another page.
        is_fixed_elsewhere = step.comes_first and step.state == StepState.FAILED
        if step.name in ("Specs", "Validate") and not is_fixed_elsewhere:
            return None
        return step

    @cached_property
    def state_digest(self) -> str:
        """A digest of the benchmark's steps and this web page's `live_state`, which polling uses to find a change."""
        step_states = [[step.state, step.summary, step.done, step.total] for step in self.steps]
        return digest_of([step_states, self.live_state()])

    def live_state(self) -> object:
        """Returns JSON data for the content of this web page that background work can change.

        Polling compares this data to notice a change. Subclasses override this. They can leave out the benchmark's
        steps, which `state_digest` covers already.
        """
        return None


class TaskPage(BenchmarkPage):
    """The base class of the signed-in web pages about one task, which the URL names by its commit."""

    task: Task

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.task = Task.objects.get_by_commit(self.benchmark, address["sha"])


class VersionPage(BenchmarkPage):
    """The base class of the signed-in web pages about one frozen version, which the URL names by its number."""

    step = "Run"
    version: Version

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.version = get_object_or_404(Version.objects.frozen(self.benchmark), number=address["number"])

    @cached_property
    def standings(self) -> version_scores.Standings:
        return version_scores.load_standings(self.version)


class SuitePage(SignedInPage):
    """The base class of the signed-in web pages about one suite, which only its workspace's members can see."""

    suite: Suite

    def find(self, **address: Any) -> None:
        self.suite = get_object_or_404(Suite.objects.filter(workspace__members__user=self.user), pk=address["pk"])
        self.load_member(self.suite.workspace_id)
