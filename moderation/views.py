"""The form with which anyone can report a page. It needs no account."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.ratelimits import allowances
from fullbench.web.forms import EmailAddressField, Form, render_rate_limited
from moderation import reports
from moderation.models import Category
from publishing.models import Contribution, Page
from publishing.public.views.page_parts import with_live_page

_TEMPLATE = "moderation/report.html"


class ReportForm(Form):
    contribution = forms.ChoiceField(
        label="What it is about",
        required=False,
        error_messages={
            "invalid_choice": "That contribution is no longer on the page. If the report still applies, send it again."
        },
    )
    category = forms.ChoiceField(choices=[("", "Choose one"), *Category.choices])
    description = forms.CharField(
        help_text="What is wrong, and where. Up to 4,000 characters. Only staff read it.",
        widget=forms.Textarea({"rows": 7}),
    )
    email = EmailAddressField(
        label="Your email address", required=False, help_text="Optional, to hear the outcome. The owner never sees it."
    )
    fields_by_code = {Code.BAD_DESCRIPTION: "description"}

    def __init__(self, *args: Any, contributions: dict[str, Contribution], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["contribution"].choices = [("", "The page"), *contributions.items()]  # type: ignore[attr-defined]
        # The field stays if a contribution was named and has gone since, so that its error can be shown.
        if not contributions and not self.data.get("contribution"):
            del self.fields["contribution"]


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@with_live_page
def report(request: HttpRequest, page: Page) -> HttpResponse:
    """Shows the form with which anyone can report a public page to the moderators, and files a submitted report."""
    shown = Contribution.objects.shown().filter(publication__page=page).select_related("publication__page")
    contributions = {contribution.ref: contribution for contribution in shown}
    posted = request.POST if request.method == "POST" else None
    form = ReportForm(posted, contributions=contributions, initial=request.GET.dict())
    context = {"public_page": page, "form": form, "is_sent": "sent" in request.GET}
    try:
        if form.is_valid():
            data = form.cleaned_data
            contribution = contributions.get(data.get("contribution", ""))
            network = allowances.client_network(request)
            reports.file_report(page, contribution, data["category"], data["description"], data["email"], network)
            return HttpResponseRedirect(f"{request.path}?sent")
    except allowances.RateLimited as refusal:
        return render_rate_limited(request, _TEMPLATE, context, form, refusal)
    except Refusal as refusal:
        form.add_refusal(refusal)
    return render(request, _TEMPLATE, context)
