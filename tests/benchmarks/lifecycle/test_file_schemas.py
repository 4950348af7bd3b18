"""The published JSON Schemas of the YAML files, checked against the docs."""

import json
import re

import jsonschema
import pytest
import yaml

from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.evaluations.config import evaluation_file
from benchmarks.lifecycle import file_schemas
from fullbench.util.yaml_files import Document
from tests.support.users import ROOT

PAGES_WITH_EXAMPLES = ["docs/guides/evaluations.md", "docs/guides/private-benchmarks.md"]
REFERENCE_PAGE = "docs/reference/yaml.md"


@pytest.mark.django_db
def test_the_examples_in_the_docs_pass_our_parser_and_the_published_schemas(client):
    text = "".join((ROOT / path).read_text() for path in PAGES_WITH_EXAMPLES)
    examples = re.findall(r"(?s)```yaml\n(.*?)```", text)
    assert len(examples) >= 6
    for example in examples:
        kind = "evaluation" if "blocks:" in example else "benchmark"
        schema = client.get(f"/.well-known/fullbench-{kind}-schema.json").json()
        # The round trip turns YAML's dates into the strings that an editor would see.
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(example), default=str)), schema)
        if kind == "evaluation":
            assert evaluation_file.parse_evaluation(Document(example, ""))
        else:
            assert Document(example, "").read(BenchmarkFile)


def test_the_schema_rejects_an_unknown_key():
    evaluation = {"blocks": [{"tool": "codex", "model": "gpt-6.2-sol", "efort": "low"}]}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(evaluation, file_schemas.json_schema("evaluation"))


@pytest.mark.parametrize("kind", file_schemas.KINDS)
def test_the_reference_names_every_key(kind):
    schema = file_schemas.json_schema(kind)
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    reference = (ROOT / ("docs/reference/manifests.md" if kind == "agent" else REFERENCE_PAGE)).read_text()
    assert [key for key in keys if not re.search(rf"`(\w+\.)*{key}[`.]", reference)] == []
