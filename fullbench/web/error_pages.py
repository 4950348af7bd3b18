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
    """Answers a request that raised an unhandled error: with 503 if the database or the store is down, or else 500.

    Status 503 tells crawlers and scripts to come back later.
    """
    # Django calls this while it is handling the error.
    error = sys.exception()
    if database_problem := sqlite_file.explain(error):
        return service_unavailable(database_problem)
    if isinstance(error, Exception) and outages.is_outage(error):
        return service_unavailable()
    return server_error(request)


def service_unavailable(problem: Refusal | None = None) -> HttpResponse:
    """Returns the "service unavailable" response (503), and logs `problem` if one is given.

    The problem's text may name a path on the server, so it is shown only if FULLBENCH_ORIGIN is unset, which means that
    the site is not public.
    """
    if problem:
        logger.error("%s %s", problem.message, problem.terminal_advice)
    page = render_to_string("503.html", {"problem": None if settings.ORIGIN else problem})
    return HttpResponse(page, status=503, headers={"Retry-After": "30"})
