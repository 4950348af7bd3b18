"""Parsing a manifest, and the command line that it gives."""

import jsonschema
import pytest
import yaml

from fullbench.errors import Refusal
from sandboxes import agents
from sandboxes.clients import BUILT_IN_CLIENTS
from sandboxes.clients.manifests.client import ManifestClient, PinnedManifest, build_package
from sandboxes.clients.manifests.schema import Manifest, parse_manifest
from sandboxes.providers.protocol import WireFormat
from sandboxes.providers.table import PROVIDERS

MANIFEST = """name: house-agent
version: 1.4.0
install: {pypi: house-agent==1.4.0}
api: chat
command: [house-agent, --model, "{{model}}", --task-file, "{{prompt_file}}"]
env: {OPENAI_BASE_URL: "{{base_url}}", OPENAI_API_KEY: "{{token}}"}
"""


def client_of(text):
    manifest = parse_manifest(text, "a.yaml")
    return ManifestClient(PinnedManifest(manifest=manifest, package=build_package(manifest)))


def test_the_schema_accepts_what_the_parser_does():
    jsonschema.validate(yaml.safe_load(MANIFEST), Manifest.model_json_schema())
    assert client_of(MANIFEST).pinned.package.pypi == ("house-agent==1.4.0",)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("command:", "comand:", "line 5: `comand`: There is no such key. Did you mean `command`?"),
        ('"{{model}}"', "{{model}}", "line 5"),
        ("{{model}}", "{{modle}}", "line 5: `command`: There is no {{modle}}. Did you mean `model`?"),
        (
            '[house-agent, --model, "{{model}}", --task-file, "{{prompt_file}}"]',
            "house-agent --go",
            "Write it as a list",
        ),
        ("api: chat", "api: chats", "Did you mean `chat`?"),
        ("pypi: house-agent==1.4.0", "url: https://example.org/a", "`url` and `sha256` go together."),
        ("house-agent==1.4.0", "'--index-url x'", "is not a package"),
        ("OPENAI_API_KEY", "PATH", "a manifest cannot set it"),
        ("api: chat", "api: chat\nfiles: {../x: y}", "inside the home folder"),
        ("api: chat", "api: chat\nefforts: low", "Put {{effort}} in"),
        ("{{prompt_file}}", "{{agent_dir}}", "needs a `path` or a `url`"),
    ],
)
def test_a_mistake_is_named(old, new, words):
    with pytest.raises(Refusal) as refused:
        parse_manifest(MANIFEST.replace(old, new), "a.yaml")
    assert words in refused.value.message


@pytest.mark.parametrize(("api", "url"), [("chat", "U/v1"), ("responses", "U/v1"), ("messages", "U"), ("gemini", "U")])
def test_the_base_url_is_what_the_official_sdk_takes(api, url):
    invocation = client_of(MANIFEST.replace("chat", api)).invocation("m", "", "U", "T", WireFormat(api))
    assert invocation.variables == {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "T"}


def test_with_no_effort_its_argument_its_option_and_its_line_are_left_out():
    text = MANIFEST.replace("--model,", '--think, "{{effort}}", "--also={{effort}}", --model,')
    client = client_of(text + 'efforts: low\nfiles: {~/.a: "one\\neffort {{effort}}\\n"}')
    with_effort, without = (client.invocation("m", effort, "U", "T", WireFormat.CHAT) for effort in ("low", ""))
    assert with_effort.argv[-8:-2] == ["house-agent", "--think", "low", "--also=low", "--model", "m"]
    assert without.argv[-5:-2] == ["house-agent", "--model", "m"]
    assert without.files[".a"] == "one\n"


def test_the_lock_is_part_of_the_identity_and_a_comment_is_not():
    client = client_of(MANIFEST)
    locked = client.pinned.model_copy(
        update={"package": client.pinned.package.model_copy(update={"pypi_lock": "a==1"})}
    )
    assert client_of(f"# A comment\n{MANIFEST}").digest == client.digest
    assert ManifestClient(locked).digest != client.digest


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("codex", "8d4c09777aea"),
        ("claude-code", "390cd824eebb"),
        ("opencode", "885a6e254e90"),
        ("copilot", "3a1cba662411"),
    ],
)
def test_a_built_in_client_keeps_the_identity_that_it_was_released_with(name, digest):
    client = BUILT_IN_CLIENTS[name]
    configured = agents.ConfiguredClient(client, "high")
    assert agents.configuration_digest(configured, "m", PROVIDERS[client.provider].wire, "P").startswith(digest)
