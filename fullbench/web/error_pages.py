"""The page for a request that failed on our side."""

import logging
import sys

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

from fullbench.errors import Refusal
from fullbench.host import outages, sqlite_file

logger = logging.getLogger(__name__)


def on_our_side(request: HttpRequest) -> HttpResponse:
    """An outage gets 503, so that crawlers and scripts come back. Django calls this as it handles the error."""
    error = sys.exception()
    if problem := sqlite_file.explain(error):
        return unavailable(problem)
    if isinstance(error, Exception) and outages.is_outage(error):
        return unavailable()
    return server_error(request)


def unavailable(problem: Refusal | None = None) -> HttpResponse:
    """Answers 503. The problem names a path, so only a site with no public address shows it on the page."""
    if problem:
        logger.error("%s", problem)
    page = render_to_string("503.html", {"problem": None if settings.ORIGIN else problem})
    return HttpResponse(page, status=503, headers={"Retry-After": "30"})
