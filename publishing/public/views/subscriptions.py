"""The Follow form, and the links in mail. Scanners open those, so a GET only shows a button."""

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


# The form is on cached pages, which cannot hold a token. It acts for no account.
@csrf_exempt
@_GET_OR_POST
@never_cache
@with_live_page
def follow(request: HttpRequest, page: Page) -> HttpResponse:
    # Another site could spread its requests over its visitors' addresses.
    is_asked = request.method == "POST" and request.headers.get("Sec-Fetch-Site") != "cross-site"
    form = FollowForm(request.POST if is_asked else None, initial=request.POST.dict())
    context = {"public_page": page, "form": form}
    try:
        if form.is_valid():
            followers.follow(page, form.cleaned_data["email"], allowances.client_network(request))
            context["sent_to"] = form.cleaned_data["email"]
    except allowances.RateLimited as refusal:
        return render_rate_limited(request, "publishing/follow.html", context, form, refusal)
    return render(request, "publishing/follow.html", context)


# In these two, the link's token is the proof. RFC 8058 has the mail service post with no cookie.
@csrf_exempt
@_GET_OR_POST
@never_cache
def confirm(request: HttpRequest, token: str) -> HttpResponse:
    if not (follower := followers.with_confirm_token(token)):
        return _dead(request)
    if request.method == "POST":
        followers.confirm(follower)
    is_done = request.method == "POST" or follower.confirmed_at
    return render(request, "publishing/confirm.html", {"follower": follower, "is_done": is_done})


@csrf_exempt
@_GET_OR_POST
@never_cache
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    if not (who := followers.subscriber(token)):
        return _dead(request)
    if request.method == "POST":
        followers.unsubscribe(who)
    # By its address, since the title of a page that is down is not shown.
    what = f"new versions of {who.page.address}" if isinstance(who, Follower) else "new models"
    return render(request, "publishing/unsubscribe.html", {"what": what, "is_done": request.method == "POST"})


def _dead(request: HttpRequest) -> HttpResponse:
    return render(request, "publishing/dead_link.html", status=404)
