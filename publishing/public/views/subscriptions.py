"""The Follow form, and the views behind the confirm and unsubscribe links in mail.

Mail scanners open links, so a GET only ever shows a button.
"""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from fullbench.ratelimits import allowances
from fullbench.web.forms import EmailAddressField, Form, render_rate_limited
from publishing.community import followers
from publishing.models import Follower, Page
from publishing.public.views.page_parts import with_live_page

_GET_OR_POST = require_http_methods(["GET", "HEAD", "POST"])


class FollowForm(Form):
    email = EmailAddressField(label="Email address")


# The form is on cached pages, which cannot hold a CSRF token. It acts for no account.
@csrf_exempt
@_GET_OR_POST
@never_cache
@with_live_page
def follow(request: HttpRequest, page: Page) -> HttpResponse:
    """Shows the form for following a page, and on a POST sends a confirmation link to the email address in it."""
    # A POST from another site only fills the form in. That site could otherwise evade the limit through its visitors.
    is_submitted = request.method == "POST" and request.headers.get("Sec-Fetch-Site") != "cross-site"
    form = FollowForm(request.POST if is_submitted else None, initial=request.POST.dict())
    context = {"public_page": page, "form": form}
    try:
        if form.is_valid():
            followers.follow(page, form.cleaned_data["email"], allowances.client_network(request))
            context["sent_to"] = form.cleaned_data["email"]
    except allowances.RateLimited as refusal:
        return render_rate_limited(request, "publishing/follow.html", context, form, refusal)
    return render(request, "publishing/follow.html", context)


# In the next two views the link's token stands in for a CSRF token. Under RFC 8058 a mail service posts with no cookie.
@csrf_exempt
@_GET_OR_POST
@never_cache
def confirm(request: HttpRequest, token: str) -> HttpResponse:
    """Confirms a follower's email address, on a POST to the link that was mailed to it."""
    follower = followers.find_by_confirm_token(token)
    if not follower:
        return _dead_link(request)
    if request.method == "POST":
        followers.confirm(follower)
    is_done = request.method == "POST" or follower.confirmed_at
    return render(request, "publishing/confirm.html", {"follower": follower, "is_done": is_done})


@csrf_exempt
@_GET_OR_POST
@never_cache
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    """Unsubscribes a follower or a creator, on a POST to the link in their mail."""
    subscriber = followers.find_subscriber(token)
    if not subscriber:
        return _dead_link(request)
    if request.method == "POST":
        followers.unsubscribe(subscriber)
    # The page is named by its address, since the title of a page that is gone must not be shown.
    topic = f"new versions of {subscriber.page.address}" if isinstance(subscriber, Follower) else "new models"
    return render(request, "publishing/unsubscribe.html", {"topic": topic, "is_done": request.method == "POST"})


def _dead_link(request: HttpRequest) -> HttpResponse:
    return render(request, "publishing/dead_link.html", status=404)
