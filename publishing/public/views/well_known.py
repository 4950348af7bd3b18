"""What a verifier fetches besides a snapshot: the keys, the log and the schema. Any site's script may read them."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse

from publishing.public.views.directory import public
from publishing.signing import json_schema, keyring, publication_log


@public
def keys(request: HttpRequest) -> HttpResponse:
    return _json(keyring.keys_document())


@public
def log(request: HttpRequest, page: int = 1) -> HttpResponse:
    if not 1 <= page <= publication_log.page_count():
        raise Http404
    return _json(publication_log.read_page(page))


@public
def format_schema(request: HttpRequest) -> HttpResponse:
    return _json(json_schema.signed_document_schema())


def _json(data: dict[str, Any]) -> HttpResponse:
    return JsonResponse(data, headers={"Access-Control-Allow-Origin": "*"})
