from collections.abc import Iterator

from django import forms
from django.contrib import messages
from django.db.models import Max, Q
from django.http import HttpResponse
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.pages.base import CommitListPage, PricedForm, SelectionForm, TaskPage
from benchmarks.tasks import states, upstream
from benchmarks.tasks.models import Spec, Task
from benchmarks.tasks.specs import spec_actions
from fullbench.error_codes import Code
from fullbench.util.text import format_count
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from mining.models import Commit


class SpecListPage(CommitListPage):
    template, step = "benchmarks/specs.html", "Specs"

    def context(self) -> Context:
        listed = self.listed(states.eligible_commits(self.benchmark), self.by_column("spec_group", states.SPEC_GROUPS))
        undrafted = states.undrafted_commits(self.benchmark).exists()
        return {
            "undrafted": undrafted,
            "newest": self.benchmark.tasks.aggregate(newest=Max("spec"))["newest"],
            "cost": self.drafting_cost(),
            "first": _next_to_review(self.benchmark),
            **listed,
        }

    def obstacle(self, name: str) -> str:
        if name == "draft":
            return "Drafting is under way." if self.census.count_by("drafting")["drafting"] else ""
        return "" if self.census.count_by("spec_group")["clean"] else "No spec is awaiting approval."

    @action(Role.OWNER, PricedForm)
    def draft(self, data: Context) -> HttpResponse:
        spec_actions.draft_specs(self.member, self.benchmark, may_spend=data["priced"])
        return self.done()

    @action(Role.OWNER, SelectionForm)
    def approve(self, data: Context) -> HttpResponse:
        """The boxes name specs and not commits, so that only a text that was shown can be approved."""
        tasks = spec_actions.tasks_with_specs(
            self.benchmark, [int(each) if each.isdigit() else 0 for each in data["chosen"]]
        )
        return self.done(
            f"Approved {format_count(spec_actions.approve_specs(self.member, self.benchmark, tasks), 'spec')}."
        )

    @action(Role.OWNER, RowForm)
    def approve_all(self, data: Context) -> HttpResponse:
        """`row` is the newest spec that there was when the list was drawn."""
        clean = list(states.in_spec_group(Task.objects.in_window(self.benchmark).defer("validation__checks"), "clean"))
        shown = [task for task in clean if (task.spec_id or 0) <= data["row"]]
        newer = f" {len(clean) - len(shown):,} changed meanwhile, and still wait." if len(shown) < len(clean) else ""
        return self.done(
            f"Approved {format_count(spec_actions.approve_specs(self.member, self.benchmark, shown), 'spec')}.{newer}"
        )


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
    template, step = "benchmarks/spec.html", "Specs"

    def context(self) -> Context:
        commit, spec = self.task.commit, self.task.spec
        posted = self.request.POST.get("based_on")
        return {
            "task": self.task,
            "spec": spec,
            "diff": upstream.diff_or_error_text(self.benchmark.source, commit),
            "marked": list(_marked(spec)) if spec else [],
            "reasons": sorted({leak["message"] for leak in spec.leaks}) if spec else [],
            "following": _next_to_review(self.benchmark, commit),
            "barred": self.disabled_reason("save"),
            "is_outdated": posted is not None and posted != str(self.task.spec_id or ""),
        }

    def form_options(self, name: str) -> Context:
        return {"initial": {"text": self.task.spec.text if self.task.spec else "", "based_on": self.task.spec_id}}

    @action(Role.OWNER, SpecForm)
    def save(self, data: Context) -> HttpResponse:
        self._edit(data)
        return self.done("Saved.")

    @action(Role.OWNER, SpecForm)
    def approve(self, data: Context) -> HttpResponse:
        if self._edit(data).state in ("leaks", "thin"):
            return self.done("Saved, but it cannot be approved as it is.", level=messages.WARNING)
        spec_actions.approve_specs(self.member, self.benchmark, [self.task])
        following = _next_to_review(self.benchmark, self.task.commit)
        return self.done(f"Approved {self.task}.", following or reverse("specs", args=[self.benchmark.pk]))

    def _edit(self, data: Context) -> Spec:
        """If someone else has saved since the editor was opened, the action refuses, and the page shows theirs."""
        seen = Task.objects.in_window(self.benchmark).get(pk=self.task.pk)
        seen.spec = seen.specs.filter(pk=data["based_on"] or 0).first()
        try:
            return spec_actions.edit_spec(self.member, seen, data["text"])
        finally:
            self.task = Task.objects.in_window(self.benchmark).get(pk=self.task.pk)


def _next_to_review(benchmark: Benchmark, after: Commit | None = None) -> str:
    """In the list's order, which is newest first."""
    waiting = states.eligible_commits(benchmark).filter(standing__in=["approval", "edit"])
    if after:
        moment = after.committed_at
        waiting = waiting.filter(Q(committed_at__lt=moment) | Q(committed_at=moment, pk__lt=after.pk))
    return reverse("spec", args=[benchmark.pk, commit.sha[:12]]) if (commit := waiting.last()) else ""


def _marked(spec: Spec) -> Iterator[tuple[str, bool]]:
    """Its text in pieces, each with whether it is a leak."""
    at = 0
    for leak in spec.leaks:
        start, end = max(at, leak["start"]), max(at, leak["end"])
        yield from ((spec.text[at:start], False), (spec.text[start:end], True))
        at = end
    yield spec.text[at:], False
