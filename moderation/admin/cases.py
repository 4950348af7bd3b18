"""The admin's queues of reports and appeals, and its list of takedowns."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator

from moderation import appeals, reports, takedowns
from moderation.admin.base import ReadOnlyAdmin, TakedownForm, decision_action
from moderation.admin.publications import staff_copy_url
from moderation.models import Appeal, Case, Report, Takedown


class OpenByDefault(admin.SimpleListFilter):
    """An admin filter that lists only undecided reports or appeals, unless the moderator asks for decided ones."""

    title = "state"
    parameter_name = "decided"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", "Decided")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        default, *others = super().choices(changelist)
        yield {**default, "display": "Open"}
        yield from others

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        # An appeal's open state has the same value as a report's.
        is_open = Q(state=Report.State.OPEN)
        return queryset.filter(~is_open if self.value() else is_open)


def _links(case: Case) -> str:
    """Returns HTML links to the page that a report or a takedown is about, and to the staff's copy of that page.

    Staff can read their copy even while the public page is taken down.
    """
    publication = case.contribution.publication if case.contribution else case.page.publications.released().last()
    assert publication
    url = f"{publication.get_absolute_url()}#community" if case.contribution else case.page.get_absolute_url()
    return format_html(
        '<a href="{}">{}</a> (<a href="{}">kept copy</a>)', url, case.subject, staff_copy_url(publication)
    )


@admin.register(Report)
class ReportAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "about", "category", "excerpt", "state"]
    list_filter = [OpenByDefault, "category"]
    fields = ["about", "category", "description", "email", "created_at", "state", "takedown"]
    actions = [
        decision_action("Dismiss", reports.dismiss),
        decision_action("Take down the page", reports.take_down_its_page, TakedownForm),
        decision_action("Take down the contribution", reports.take_down_its_contribution, TakedownForm),
    ]

    def about(self, report: Report) -> str:
        return _links(report)

    def excerpt(self, report: Report) -> str:
        return Truncator(report.description).chars(300)


@admin.register(Appeal)
class AppealAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "about", "taken_down_for", "excerpt", "state"]
    list_filter = [OpenByDefault]
    fields = ["about", "taken_down_for", "text", "created_by", "created_at", "state", "answer"]
    actions = [decision_action("Uphold the takedown", appeals.uphold), decision_action("Restore", appeals.restore)]

    def about(self, appeal: Appeal) -> str:
        return _links(appeal.takedown)

    def taken_down_for(self, appeal: Appeal) -> str:
        return f"{appeal.takedown.get_category_display()}: {Truncator(appeal.takedown.reasons).chars(300)}"

    def excerpt(self, appeal: Appeal) -> str:
        return Truncator(appeal.text).chars(300)


@admin.register(Takedown)
class TakedownAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "about", "category", "lifted_at"]
    fields = ["about", "category", "reasons", "created_at", "lifted_at"]
    actions = [decision_action("Restore", takedowns.restore)]

    def about(self, takedown: Takedown) -> str:
        return _links(takedown)
