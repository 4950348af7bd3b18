"""/healthz, /readyz and /metrics, and the count of every other request. Probes come by any host's name or address."""

import logging
import time
from collections.abc import Callable

from cachetools.func import ttl_cache
from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST

from fullbench.errors import Fault, Refusal
from fullbench.host import sqlite_file, storage
from fullbench.operations import install
from fullbench.operations.doctor import integrity
from fullbench.operations.models import Worker
from fullbench.operations.monitoring import metrics
from fullbench.util import logs
from fullbench.web import error_pages, proxies

logger = logging.getLogger(__name__)
View = Callable[[HttpRequest], HttpResponse]


def middleware(get_response: View) -> View:
    def watched(request: HttpRequest) -> HttpResponse:
        proxies.notice_untrusted(request.META.get("REMOTE_ADDR", ""), request.headers)
        if probe := _PROBES.get(request.path_info.removesuffix("/")):
            response = probe(request)
            response["Cache-Control"] = "no-store"
            return response
        started = time.perf_counter()
        try:
            # An open connection would go on writing to a file that has been removed.
            sqlite_file.require_present()
        except sqlite_file.Lost as lost:
            response = error_pages.unavailable(lost)
        else:
            response = get_response(request)
        # By its name, since a path may hold a token.
        seconds, route = (
            time.perf_counter() - started,
            request.resolver_match.view_name if request.resolver_match else "",
        )
        metrics.REQUESTS.labels(route, f"{response.status_code // 100}xx").observe(seconds)
        logs.event(
            "request", method=request.method, route=route, status=response.status_code, seconds=round(seconds, 4)
        )
        return response

    return watched


def _health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True})


def _readiness(request: HttpRequest) -> HttpResponse:
    checks = _checks()
    return JsonResponse({"ok": all(checks.values()), "checks": checks}, status=200 if all(checks.values()) else 503)


# Anyone may ask, so the answer is kept for a moment.
@ttl_cache(ttl=2)
def _checks() -> dict[str, bool]:
    def holds(name: str, check: Callable[[], object]) -> bool:
        try:
            check()
        except (Error, Fault, OSError, Refusal) as error:
            logger.warning("The %s is not ready: %s", name, sqlite_file.explain(error) or error)
            return False
        return True

    answers = holds("database", sqlite_file.require_whole) and holds("database", Worker.objects.exists)
    is_current = answers and holds("schema", _require_current)
    has_store = holds("store", integrity.require_store if is_current else storage.require_reachable)
    return {"database": answers, "store": has_store, "migrations": is_current}


@ttl_cache(ttl=300)
def _require_current() -> None:
    if not install.is_current():
        raise Fault("Migrations are waiting. Any fullbench command applies them.")


def _metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponse("Set FULLBENCH_METRICS_TOKEN to turn metrics on.\n", "text/plain", 404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.METRICS_TOKEN):
        return HttpResponse(
            "Send the token as a bearer's.\n", "text/plain", 401, headers={"WWW-Authenticate": "Bearer"}
        )
    try:
        return HttpResponse(metrics.text(), CONTENT_TYPE_LATEST)
    except Error:
        return HttpResponse("The database does not answer.\n", "text/plain", 503)


_PROBES = {"/healthz": _health, "/readyz": _readiness, "/metrics": _metrics}
