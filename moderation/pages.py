"""What an owner sees of a takedown, on each of the benchmark's version pages."""

from django import forms
from django.http import HttpResponse
from django.template.loader import render_to_string

from benchmarks.pages.base import VersionPage
from fullbench.error_codes import Code
from fullbench.web.forms import Form, RowForm
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from moderation import appeals
from moderation.models import Appeal


class AppealForm(RowForm):
    text = forms.CharField(
        label="Why it should be restored", help_text="20 to 4,000 characters.", widget=forms.Textarea({"rows": 5})
    )
    fields_by_code = {Code.BAD_APPEAL: "text"}


class Appealing(VersionPage):
    """Where the form is sent, and shown again if it is refused."""

    template = "moderation/appeal.html"

    def show(self, refused: tuple[str, Form] | None = None, **more: object) -> HttpResponse:
        return super().show(refused, **_facts(self, refused[1] if refused else None))

    @action(Role.PRIMARY_OWNER, AppealForm)
    def appeal(self, data: Context) -> HttpResponse:
        appeals.appeal(self.member, self.benchmark, data["row"], data["text"])
        return self.done("The appeal is with staff.", self.version.get_absolute_url())


def panel(page: VersionPage) -> str:
    return render_to_string("moderation/_takedowns.html", {"page": page, **_facts(page)}, page.request)


def _facts(page: VersionPage, typed: Form | None = None) -> Context:
    rows = []
    for each in appeals.against(page.benchmark):
        is_typed = typed and typed.data.get("row") == str(each.pk)
        is_open = any(appeal.state == Appeal.State.OPEN for appeal in each.appeals.all())
        fresh = None if is_open else AppealForm(initial={"row": each.pk}, auto_id=f"appeal-{each.pk}-%s")
        rows.append((each, typed if is_typed else fresh))
    return {"takedowns": rows, "may_appeal": page.member.has_role(Role.PRIMARY_OWNER)}
