"""The pages on which specs are drafted, reviewed, edited and approved."""

from collections.abc import Iterator

from django import forms
from django.contrib import messages
from django.db.models import Max, Q
from django.http import HttpResponse
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.pages.base import TaskPage
from benchmarks.pages.list_base import CommitListPage, PricedForm, SelectionForm
from benchmarks.tasks import states, upstream
from benchmarks.tasks.models import Spec, SpecState, Task
from benchmarks.tasks.specs import spec_actions
from benchmarks.tasks.states import Activity, Standing
from fullbench.error_codes import Code
from fullbench.util.text import format_count
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining.models import Commit


class SpecListPage(CommitListPage):
    template = "benchmarks/specs.html"
    step = "Specs"

    def context(self) -> Context:
        filters = self.filters_for("spec_group", states.SPEC_GROUPS)
        return {
            **self.list_context(states.eligible_commits(self.benchmark), filters),
            "has_undrafted": states.undrafted_commits(self.benchmark).exists(),
            "newest_spec_id": self.benchmark.tasks.aggregate(newest=Max("spec"))["newest"],
            "drafting_cost": self.drafting_cost(),
            "review_url": _next_review_url(self.benchmark),
        }

    def obstacle(self, name: str) -> str:
        if name == "draft":
            return "Drafting is under way." if self.task_counts.count_by("drafting")[Activity.DRAFTING] else ""
        return "" if self.task_counts.count_by("spec_group")[SpecState.CLEAN] else "No spec is awaiting approval."

    @action(Role.OWNER, PricedForm)
    def draft(self, data: Context) -> HttpResponse:
        spec_actions.draft_specs(self.member, self.benchmark, may_spend=data["priced"])
        return self.done()

    @action(Role.OWNER, SelectionForm)
    def approve(self, data: Context) -> HttpResponse:
        """Approves the specs that are ticked in the list.

        Each tick box holds the id of a spec rather than a task, so a text that the person was not shown cannot be
        approved.
        """
        spec_ids = [int(value) if value.isdigit() else 0 for value in data["chosen"]]
        tasks = spec_actions.tasks_with_specs(self.benchmark, spec_ids)
        approved = spec_actions.approve_specs(self.member, self.benchmark, tasks)
        return self.done(f"Approved {format_count(approved, 'spec')}.")

    @action(Role.OWNER, RowForm)
    def approve_all(self, data: Context) -> HttpResponse:
        """Approves every clean spec that existed when the list of specs was shown.

        The form's `row` field holds the id of the newest spec at that time, so that specs written later are not
        approved.
        """
        tasks = Task.objects.in_window(self.benchmark).defer("validation__checks")
        clean = list(states.in_spec_group(tasks, SpecState.CLEAN))
        shown = [task for task in clean if (task.spec_id or 0) <= data["row"]]
        approved = spec_actions.approve_specs(self.member, self.benchmark, shown)
        message = f"Approved {format_count(approved, 'spec')}."
        if len(shown) < len(clean):
            message += f" {len(clean) - len(shown):,} changed meanwhile, and still wait."
        return self.done(message)


class SpecForm(Form):
    text = forms.CharField(
        label="What the agent is asked to do",
        help_text="This text will be public. Describe what a user would see, and not the edit.",
        widget=forms.Textarea({"rows": 18}),
    )
    # The spec that the editor started from.
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)
    fields_by_code = dict.fromkeys([Code.EMPTY_SPEC, Code.SPEC_TOO_LONG, Code.SPEC_CHANGED], "text")


class SpecEditorPage(TaskPage):
    """The web page on which a person edits and approves one task's spec, beside the diff of the task's commit."""

    template = "benchmarks/spec.html"
    step = "Specs"

    def context(self) -> Context:
        spec = self.task.spec
        based_on = self.request.POST.get("based_on")
        return {
            "task": self.task,
            "spec": spec,
            "trace": list(spec.trace.items()) if spec else [],
            "assessment": self.task.assessment(),
            "diff": upstream.diff_or_error_text(self.benchmark.source, self.task.commit),
            "pieces": list(_split_at_leaks(spec)) if spec else [],
            "leak_messages": sorted({leak["message"] for leak in spec.leaks}) if spec else [],
            "next_url": _next_review_url(self.benchmark, after=self.task.commit),
            "can_save": not self.disabled_reason("save"),
            "is_outdated": based_on is not None and based_on != str(self.task.spec_id or ""),
        }

    def form_options(self, name: str) -> Context:
        return {"initial": {"text": self.task.spec.text if self.task.spec else "", "based_on": self.task.spec_id}}

    @action(Role.OWNER, SpecForm)
    def save(self, data: Context) -> HttpResponse:
        self._save_text(data)
        return self.done("Saved.")

    @action(Role.OWNER, SpecForm)
    def approve(self, data: Context) -> HttpResponse:
        spec = self._save_text(data)
        if spec.state in (SpecState.LEAKS, SpecState.THIN):
            return self.done("Saved, but it cannot be approved as it is.", level=messages.WARNING)
        spec_actions.approve_specs(self.member, self.benchmark, [self.task])
        next_url = _next_review_url(self.benchmark, after=self.task.commit)
        return self.done(f"Approved {self.task}.", next_url or reverse("specs", args=[self.benchmark.pk]))

    def _save_text(self, data: Context) -> Spec:
        """Saves the editor's text as the task's spec. Refuses if the spec has changed since the editor was opened."""
        task_as_opened = self._reload_task()
        task_as_opened.spec = task_as_opened.specs.filter(pk=data["based_on"] or 0).first()
        try:
            return spec_actions.edit_spec(self.member, task_as_opened, data["text"])
        finally:
            # After a refusal, the page then shows the other person's text.
            self.task = self._reload_task()

    def _reload_task(self) -> Task:
        return Task.objects.in_window(self.benchmark).get(pk=self.task.pk)


def _next_review_url(benchmark: Benchmark, after: Commit | None = None) -> str:
    """Returns the URL of the editor for the newest commit whose spec needs an edit or an approval.

    With `after`, only commits older than that commit count. Returns an empty string if there is no such spec.
    """
    waiting = states.eligible_commits(benchmark).filter(standing__in=[Standing.NEEDS_APPROVAL, Standing.NEEDS_EDIT])
    if after:
        is_older = Q(committed_at__lt=after.committed_at) | Q(committed_at=after.committed_at, pk__lt=after.pk)
        waiting = waiting.filter(is_older)
    commit = waiting.last()
    return reverse("spec", args=[benchmark.pk, commit.sha[:12]]) if commit else ""


def _split_at_leaks(spec: Spec) -> Iterator[tuple[str, bool]]:
    """Yields the spec's text in pieces, each with whether it is a leak. Leaks may overlap."""
    position = 0
    for leak in spec.leaks:
        start = max(position, leak["start"])
        end = max(position, leak["end"])
        yield spec.text[position:start], False
        yield spec.text[start:end], True
        position = end
    yield spec.text[position:], False
