"""The base of the Commits, Specs and Tasks pages: a list of commits with a search, filters and tick boxes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django import forms
from django.db.models import Q, QuerySet

from benchmarks.pages.base import BenchmarkPage
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import draft_costs
from fullbench.errors import Refusal
from fullbench.util.text import one_line
from fullbench.web.forms import CheckedRowsField, Form, format_refusal
from fullbench.web.pages import Context


class SelectionForm(Form):
    """A form that acts on the ticked rows of a list."""

    chosen = CheckedRowsField(error_messages={"required": "Tick at least one row first."})


class PricedForm(Form):
    """A form that starts drafting specs. Drafting may spend money only if `priced` says that a price was shown."""

    priced = forms.BooleanField(required=False)


class Filter(NamedTuple):
    """One choice in a list's filter menu, with the number of commits that it would show."""

    label: str
    size: int
    condition: Q


class CommitListPage(BenchmarkPage):
    """The base class of the web pages that list a benchmark's commits, newest first, with a search and filters."""

    def list_context(self, commits: QuerySet[Any], filters: Mapping[str, Filter]) -> Context:
        """Returns the template context for one page of a list of commits, newest first.

        The request's `q` parameter searches the commits' messages and ids, and `show` chooses one of `filters`.
        """
        search = one_line(self.request.GET.get("q", ""))[:200]
        if search:
            commits = commits.filter(Q(message__icontains=search) | Q(sha__startswith=search.lower()))
        active_filter = self.request.GET.get("show", "")
        if active_filter in filters:
            commits = commits.filter(filters[active_filter].condition)
        else:
            active_filter = ""
        commits = commits.select_related("task__spec", "task__draft", "task__validation", "task__preparation")
        return {
            "search": search,
            "active_filter": active_filter,
            # A filter that would show nothing is not offered.
            "filters": [(key, choice) for key, choice in filters.items() if choice.size or key == active_filter],
            "sheet": self.paginate(commits.reverse()),
            "ticked": self.request.POST.getlist("chosen"),
        }

    def filters_for(self, column: str, labels: Mapping[str, str]) -> dict[str, Filter]:
        """Returns the filter menu's choices for one state column of the commit list, keyed by the column's values.

        `labels` maps each value to its text in the menu. A choice selects and counts the commits that have its value.
        """
        counts = self.task_counts.count_by(column)
        return {value: Filter(label, counts[value], Q(**{column: value})) for value, label in labels.items()}

    def drafting_cost(self) -> str:
        """Returns a sentence on what drafting the missing specs would cost, or an empty string if it is free.

        If the estimate is refused, it returns the refusal's text instead.
        """
        try:
            estimate = draft_costs.estimate_drafting(self.benchmark)
        except Refusal as refusal:
            return format_refusal(refusal)
        return estimate.in_words if estimate else ""

    def selected_tasks(self, data: Context) -> list[Task]:
        """Returns the tasks of the commits that were ticked in a `SelectionForm`."""
        return Task.objects.for_commits(self.benchmark, data["chosen"])
