"""The responses to a request that failed on our side."""

import logging
import sys

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

from fullbench.errors import Refusal
from fullbench.host import outages, sqlite_file

logger = logging.getLogger(__name__)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """Answers an unhandled error with 500, or with 503 in an outage, so that crawlers and scripts come back."""
    # Django calls this while it is handling the error.
    error = sys.exception()
    if database_problem := sqlite_file.explain(error):
        return service_unavailable(database_problem)
    if isinstance(error, Exception) and outages.is_outage(error):
        return service_unavailable()
    return server_error(request)


def service_unavailable(problem: Refusal | None = None) -> HttpResponse:
    """Returns the 503 page and logs the problem. A problem names a path, so a public site's page leaves it out."""
    if problem:
        logger.error("%s %s", problem.message, problem.terminal_advice)
    page = render_to_string("503.html", {"problem": None if settings.ORIGIN else problem})
    return HttpResponse(page, status=503, headers={"Retry-After": "30"})
