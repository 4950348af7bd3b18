"""The outermost middleware, which answers /healthz, /readyz and /metrics, and times and logs every other request.

Those three paths are answered here and not through Django's URL patterns, so that they work under any host name or IP
address, and without https.
"""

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
from fullbench.host import database, sqlite_file, storage
from fullbench.operations.doctor import integrity
from fullbench.operations.models import Worker
from fullbench.operations.monitoring import metrics
from fullbench.util import logs
from fullbench.web import error_pages, proxies

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]


def middleware(get_response: View) -> View:
    """Returns middleware that answers /healthz, /readyz and /metrics, and records other requests' time and status."""

    def respond(request: HttpRequest) -> HttpResponse:
        proxies.report_if_untrusted(request.META.get("REMOTE_ADDR", ""), request.headers)
        if probe := _PROBES.get(request.path_info.removesuffix("/")):
            response = probe(request)
            response["Cache-Control"] = "no-store"
            return response
        started = time.perf_counter()
        try:
            # An open connection would go on writing to an SQLite file that has been removed.
            sqlite_file.require_present()
        except sqlite_file.DatabaseLost as refusal:
            response = error_pages.service_unavailable(refusal)
        else:
            response = get_response(request)
        _record_request(request, response, time.perf_counter() - started)
        return response

    return respond


def _record_request(request: HttpRequest, response: HttpResponse, seconds: float) -> None:
    # The URL's name is recorded and not its path, since a path may hold a token.
    route = request.resolver_match.view_name if request.resolver_match else ""
    metrics.REQUEST_SECONDS.labels(route, f"{response.status_code // 100}xx").observe(seconds)
    logs.event("request", method=request.method, route=route, status=response.status_code, seconds=round(seconds, 4))


def _health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True})


def _readiness(request: HttpRequest) -> HttpResponse:
    checks = _readiness_checks()
    is_ready = all(checks.values())
    return JsonResponse({"ok": is_ready, "checks": checks}, status=200 if is_ready else 503)


# Anyone may ask, so the answer is cached for a moment.
@ttl_cache(ttl=2)
def _readiness_checks() -> dict[str, bool]:
    has_database = _passes("database", sqlite_file.require_whole) and _passes("database", Worker.objects.exists)
    is_migrated = has_database and _passes("schema", _require_migrated)
    has_store = _passes("store", integrity.require_store if is_migrated else storage.require_reachable)
    return {"database": has_database, "store": has_store, "migrations": is_migrated}


def _passes(name: str, check: Callable[[], object]) -> bool:
    try:
        check()
    except (Error, Fault, OSError, Refusal) as error:
        logger.warning("The %s is not ready: %s", name, sqlite_file.explain(error) or error)
        return False
    return True


@ttl_cache(ttl=300)
def _require_migrated() -> None:
    if not database.is_current():
        raise Fault("Migrations are waiting. Any fullbench command applies them.")


def _metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponse("Set FULLBENCH_METRICS_TOKEN to turn metrics on.\n", "text/plain", 404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.METRICS_TOKEN):
        message = "Send `Authorization: Bearer TOKEN`, with the token in FULLBENCH_METRICS_TOKEN.\n"
        return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    try:
        return HttpResponse(metrics.render(), CONTENT_TYPE_LATEST)
    except Error:
        return HttpResponse("The database does not answer.\n", "text/plain", 503)


_PROBES = {"/healthz": _health, "/readyz": _readiness, "/metrics": _metrics}
