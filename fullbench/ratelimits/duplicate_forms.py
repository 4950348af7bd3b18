"""Acts once on a form that is sent twice, as by a double click or a reload.

Django masks the CSRF token afresh for each page that it draws. So two requests with the same token and the same fields
are one form sent twice, whereas a person who means to repeat an action does so from a newer page.
"""

import time
from collections.abc import Callable
from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac

from fullbench.ratelimits.models import Submission

SENT_TWICE = "That form was sent twice, and was acted on once."

# A page that has acted answers with a redirect, or with 201 if it shows a secret. A refused form comes back with 200.
_ACTED = (201, 302, 303)
_KEPT_FOR = timedelta(days=1)
_MOST_SECONDS_TO_WAIT = 30

Handler = Callable[[HttpRequest], HttpResponse]


def middleware(respond: Handler) -> Handler:
    def respond_once(request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or not (key := _key(request)):
            return respond(request)
        if earlier := _claim(key):
            if request.user.is_authenticated:
                messages.info(request, SENT_TWICE)
            return HttpResponseRedirect(earlier.location or request.get_full_path())
        claimed = Submission.objects.filter(key=key)
        response = respond(request)
        # A browser drops the first answer of a double click, so a cookie that signs in has to be sent again.
        if response.status_code in _ACTED and not request.session.modified:
            claimed.update(location=response.get("Location") or request.get_full_path())
        else:
            claimed.delete()
        return response

    return respond_once


def forget_old() -> None:
    Submission.objects.filter(created_at__lt=timezone.now() - _KEPT_FOR).delete()


def _key(request: HttpRequest) -> str:
    """Returns what tells this form from any other, or nothing if it did not come from one of our pages."""
    is_form = request.content_type == "application/x-www-form-urlencoded"
    # Reading the body first leaves it for a view that needs its bytes.
    if not (is_form and request.body and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH):
        return ""
    return salted_hmac(__name__, request.get_full_path().encode() + b" " + request.body, algorithm="sha256").hexdigest()


def _claim(key: str) -> Submission | None:
    """Returns None if this request is the one to act. Otherwise it waits for the one that is, and returns its row."""
    deadline = time.monotonic() + _MOST_SECONDS_TO_WAIT
    while True:
        submission, is_first = Submission.objects.get_or_create(key=key)
        if is_first:
            return None
        if submission.location or time.monotonic() > deadline:
            return submission
        time.sleep(0.1)
