"""The middleware that acts once on a form that is sent twice, as by a double click or a reload.

Django masks the CSRF token differently for each page that it renders. So two requests with the same token and the same
fields are one form sent twice, whereas a person who means to repeat an action does so from a newer page.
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
_SUCCESS_STATUSES = (201, 302, 303)
_RETENTION = timedelta(days=1)
_MAX_WAIT_SECONDS = 30
# Changing the salt would let every form of the last day be acted on again.
_SALT = "fullbench.limits.submissions"

Handler = Callable[[HttpRequest], HttpResponse]


def middleware(get_response: Handler) -> Handler:
    """Returns middleware that answers a form sent twice with the first submission's redirect, skipping the view."""

    def respond_once(request: HttpRequest) -> HttpResponse:
        key = _submission_key(request)
        if not key:
            return get_response(request)
        if earlier := _claim_or_wait(key):
            if request.user.is_authenticated:
                messages.info(request, SENT_TWICE)
            return HttpResponseRedirect(earlier.location or request.get_full_path())
        response = get_response(request)
        submission = Submission.objects.filter(key=key)
        # A browser drops the first response of a double click, so a cookie that signs in has to be sent again.
        if response.status_code in _SUCCESS_STATUSES and not request.session.modified:
            submission.update(location=response.get("Location") or request.get_full_path())
        else:
            submission.delete()
        return response

    return respond_once


def delete_old_submissions() -> None:
    """Deletes the records of forms that were sent more than a day ago."""
    Submission.objects.filter(created_at__lt=timezone.now() - _RETENTION).delete()


def _submission_key(request: HttpRequest) -> str:
    """Returns a hash of a submitted form's URL and fields, by which a repeated submission is recognised.

    Returns "" unless the request is a URL-encoded POST with a CSRF token, as the site's forms send.
    """
    if request.method != "POST" or request.content_type != "application/x-www-form-urlencoded":
        return ""
    # Reading the body before `request.POST` leaves it readable for a view that needs its bytes.
    if not request.body or len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
        return ""
    return salted_hmac(_SALT, request.get_full_path().encode() + b" " + request.body, algorithm="sha256").hexdigest()


def _claim_or_wait(key: str) -> Submission | None:
    """Returns None if this request is the first to submit the form that `key` identifies, and records that it was.

    Otherwise it waits up to 30 seconds for the first request to finish, and returns that request's `Submission`. If the
    first request's record is deleted meanwhile, as when its form was refused, this request counts as the first.
    """
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while True:
        submission, is_first = Submission.objects.get_or_create(key=key)
        if is_first:
            return None
        if submission.location or time.monotonic() > deadline:
            return submission
        time.sleep(0.1)
