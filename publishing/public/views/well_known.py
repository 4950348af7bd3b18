"""Serves what a verifier needs besides a snapshot: the keys, the log and the schema. Any origin may fetch them."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse

from publishing.public.views.directory import public_view
from publishing.signing import json_schema, keyring, publication_log


@public_view
def keys(request: HttpRequest) -> HttpResponse:
    return _json_for_any_origin(keyring.keys_document())


@public_view
def log_page(request: HttpRequest, page: int = 1) -> HttpResponse:
    if not 1 <= page <= publication_log.page_count():
        raise Http404
    return _json_for_any_origin(publication_log.read_page(page))


@public_view
def schema(request: HttpRequest) -> HttpResponse:
    return _json_for_any_origin(json_schema.signed_document_schema())


def _json_for_any_origin(data: dict[str, Any]) -> HttpResponse:
    return JsonResponse(data, headers={"Access-Control-Allow-Origin": "*"})
