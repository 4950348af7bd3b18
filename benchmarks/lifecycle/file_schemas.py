"""Serves the JSON Schemas of the YAML files in a .fullbench folder, for editors and agents."""

from typing import Any

from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.evaluations.config.evaluation_file import EvaluationFile
from fullbench.util.yaml_files import Section
from sandboxes.clients.manifests.schema import Manifest

KINDS: dict[str, type[Section]] = {"evaluation": EvaluationFile, "benchmark": BenchmarkFile, "agent": Manifest}


def json_schema(kind: str) -> dict[str, Any]:
    """Returns the JSON Schema of an "evaluation" file, a "benchmark" file or an "agent" manifest."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **KINDS[kind].model_json_schema()}


@csrf_exempt
@require_safe
def schema_view(request: HttpRequest, kind: str) -> JsonResponse:
    if kind not in KINDS:
        raise Http404
    return JsonResponse(json_schema(kind), headers={"Access-Control-Allow-Origin": "*"})
