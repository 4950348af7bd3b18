"""A signed document can be checked with standard tools, and none of Fullbench's code."""

import base64
import hashlib
import json

import jsonschema
import pytest
from nacl.signing import VerifyKey

from publishing.signing import json_schema
from sandboxes.backends import open_sandbox
from sandboxes.builds import toolchains
from sandboxes.protocol import Command, SandboxPlan
from sandboxes.recipes import RECIPES
from tests.publishing.helpers import FORMAT_1
from tests.support.users import ROOT

pytestmark = pytest.mark.integration


def follows_the_schema(content):
    return jsonschema.Draft202012Validator(json_schema.signed_document_schema()).is_valid(json.loads(content))


def test_python_verifies_a_snapshot_with_sorted_json_and_ed25519(signed):
    document = json.loads(signed.content)
    [key] = json.loads(signed.keys)["keys"]
    content = json.dumps(document["snapshot"], sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    assert hashlib.sha256(content).hexdigest() == document["signature"]["digest"]
    assert document["signature"]["digest"] == signed.digest
    signature = base64.b64decode(document["signature"]["value"])
    assert VerifyKey(base64.b64decode(key["public_key"])).verify(content, signature)


def test_node_verifies_text_that_is_not_ascii_with_its_standard_library(signed):
    def add_awkward_text(snapshot):
        snapshot["page"]["title"] = '× é 日本語 😀 \u2028 \x7f \x1f "\\ </script>'
        snapshot["source"]["ineligible"] = {"10": 1, "9": 2}

    escaped = signed.resign(add_awkward_text).decode()
    forged = json.loads(escaped)
    forged["signature"]["value"] = base64.b64encode(bytes(64)).decode()
    documents = {
        "served": signed.content.decode(),
        "escaped": escaped,
        "changed": escaped.replace("u00e9", "u00e8", 1),
        "forged": json.dumps(forged),
        "cut": escaped[:-9],
        "twice": escaped.replace('"title":', '"title": "Forged", "title":'),
    }
    files = {**documents, "keys": signed.keys.decode(), "verify.mjs": (ROOT / "docs/verify.mjs").read_text()}
    script = ["/opt/nodejs/bin/node", "/fullbench/verify.mjs"]
    with open_sandbox(SandboxPlan(layers=toolchains.layers(RECIPES["node"].toolchains), files=files)) as sandbox:
        results = {name: sandbox.run(Command([*script, f"/fullbench/{name}", "/fullbench/keys"])) for name in documents}
    assert [name for name, result in results.items() if result.ok] == ["served", "escaped"]
    assert signed.digest.encode() in results["served"].stdout
    assert results["forged"].stderr == b"Not verified. The signature is wrong.\n"


def test_the_schema_is_valid_and_takes_a_format_1_snapshot():
    jsonschema.Draft202012Validator.check_schema(json_schema.signed_document_schema())
    assert follows_the_schema((FORMAT_1 / "snapshot.json").read_bytes())


def test_the_schema_takes_a_field_that_a_later_release_adds(signed):
    assert follows_the_schema(signed.resign(lambda snapshot: snapshot["page"].update(later=1)))


def test_the_schema_refuses_an_unknown_outcome(signed):
    content = signed.resign(lambda snapshot: snapshot["entrants"][0]["attempts"][0].update(outcome="won"))
    assert not follows_the_schema(content)
