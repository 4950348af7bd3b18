"""Shows a benchmark's owner its takedowns, as a panel on each version's page, and takes their appeal."""

from django import forms
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse

from benchmarks.pages.base import SuitePage, VersionPage
from fullbench.error_codes import Code
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from moderation import appeals
from moderation.models import Appeal, Takedown


class AppealForm(RowForm):
    text = forms.CharField(
        label="Why it should be restored", help_text="20 to 4,000 characters.", widget=forms.Textarea({"rows": 5})
    )
    fields_by_code = {Code.BAD_APPEAL: "text"}


class AppealPage(VersionPage):
    """The page to which an appeal is sent, and on which it is shown again if it is refused."""

    template = "moderation/appeal.html"

    def show(self, refused: tuple[str, Form] | None = None, **more: object) -> HttpResponse:
        refused_form = refused[1] if refused else None
        return super().show(refused, **_takedowns_context(self, refused_form))

    @action(Role.PRIMARY_OWNER, AppealForm)
    def appeal(self, data: Context) -> HttpResponse:
        appeals.file_appeal(self.member, self.benchmark, data["row"], data["text"])
        return self.done("The appeal is with staff.", self.version.get_absolute_url())


class SuiteAppealPage(SuitePage):
    """The page to which an appeal for a suite is sent."""

    template = "moderation/suite_appeal.html"

    def show(self, refused: tuple[str, Form] | None = None, **more: object) -> HttpResponse:
        return super().show(refused, **_takedowns_context(self, refused[1] if refused else None))

    @action(Role.PRIMARY_OWNER, AppealForm)
    def appeal(self, data: Context) -> HttpResponse:
        appeals.file_appeal(self.member, self.suite, data["row"], data["text"])
        return self.done("The appeal is with staff.", self.suite.get_absolute_url())


def takedowns_panel(page: VersionPage | SuitePage) -> str:
    """Renders the benchmark's takedowns, each with a form for an appeal. It is empty if there are none."""
    return render_to_string("moderation/_takedowns.html", {"page": page, **_takedowns_context(page)}, page.request)


def _takedowns_context(page: VersionPage | SuitePage, refused_form: Form | None = None) -> Context:
    if isinstance(page, SuitePage):
        takedowns = appeals.active_takedowns(page.suite)
        url = reverse("suite-appeal", args=[page.suite.pk])
    else:
        takedowns = appeals.active_takedowns(page.benchmark)
        url = reverse("appeal", args=[page.benchmark.pk, page.version.number])
    rows = [(takedown, _appeal_form(takedown, refused_form)) for takedown in takedowns]
    return {"takedowns": rows, "appeal_url": url, "may_appeal": page.member.has_role(Role.PRIMARY_OWNER)}


def _appeal_form(takedown: Takedown, refused_form: Form | None) -> Form | None:
    """Returns the form for appealing a takedown, or None while an appeal against that takedown is open.

    If `refused_form` was just submitted for this takedown, it is returned instead, so that its errors are shown.
    """
    if refused_form and refused_form.data.get("row") == str(takedown.pk):
        return refused_form
    if any(appeal.state == Appeal.State.OPEN for appeal in takedown.appeals.all()):
        return None
    return AppealForm(initial={"row": takedown.pk}, auto_id=f"appeal-{takedown.pk}-%s")
