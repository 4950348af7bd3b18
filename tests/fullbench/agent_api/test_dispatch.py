"""What holds for a call of any tool: its result, its errors, its pages and its idempotency key."""

import json

import jsonschema
import pytest

from benchmarks.tasks.models import Task
from fullbench.agent_api import dispatch
from fullbench.agent_api.registry import all_tools
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces import api_tokens
from tests.support import worlds
from tests.support.worlds import MARKUP
from tests.sweeps.tool_arguments import required_arguments

KEY = "sk-ant-made-up-0123456789abcdef"


def without_untrusted_fields(value):
    if isinstance(value, dict):
        return [without_untrusted_fields(item) for name, item in value.items() if not name.startswith("untrusted_")]
    if isinstance(value, list):
        return [without_untrusted_fields(item) for item in value]
    return value


@pytest.mark.integration
def test_every_result_fits_its_schema_and_outside_text_is_marked_as_untrusted(
    publication, world, people, mirrors, call
):
    Task.objects.update(exclusion="")
    private = worlds.add_evaluation(people.primary_owner, mirrors)
    private.benchmark.evaluations.update(text=f"# {MARKUP}\nblocks: {{tool: codex, model: gpt-5.5}}")
    private_arguments = {"benchmark_id": private.benchmark.pk, "name": "first", "synced_run_id": private.synced.pk}
    tools_with_outside_text = 0
    for name, tool in all_tools().items():
        if not tool.is_read_only:
            continue
        arguments = required_arguments(tool, world)
        if tool.step == "Private":
            arguments = {parameter: private_arguments[parameter] for parameter in arguments}
        if "preview" in name:
            arguments["address"] = "calc"
        result = call(name, **arguments)
        jsonschema.validate(result, tool.output_schema)
        assert MARKUP not in json.dumps(without_untrusted_fields(result)), name
        tools_with_outside_text += MARKUP in json.dumps(result)
    assert tools_with_outside_text >= 4


@pytest.mark.integration
def test_a_list_comes_in_pages(people, mirrors, call):
    benchmark = worlds.build(people.primary_owner, mirrors, commits=120).benchmark
    pages = [call("list_public_commits", benchmark_id=str(benchmark.pk), page=number) for number in (1, 2, 3, 4)]
    assert [len(page["items"]) for page in pages] == [50, 50, 20, 0]
    assert [page["next_page"] for page in pages] == [2, 3, None, None]
    assert [page["total"] for page in pages] == [120] * 4
    assert len({item["sha"] for page in pages for item in page["items"]}) == 120


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "explanation"),
    [
        ("get_public_benchmarks", {}, "unknown_tool", "Did you mean get_public_benchmark?"),
        ("get_public_benchmark", {}, "bad_argument", "benchmark_id: Field required"),
        ("get_public_benchmark", {"benchmark_id": 1, "benchmark": 1}, "bad_argument", "Did you mean benchmark_id?"),
        ("get_public_benchmark", {"benchmark_id": 10**30}, "bad_argument", "less than"),
        ("rename_workspace", {"name": "a\0b"}, "bad_argument", "name:"),
        ("rename_workspace", {"name": "\ud800"}, "bad_argument", "name:"),
        ("create_public_benchmark", {"repository": "/etc"}, "bad_repository", "https://github.com/OWNER"),
        ("create_public_benchmark", {"repository": "a/b", "since": "soon"}, "bad_date", "2026"),
        ("create_public_benchmark", {"repository": "/etc", "until": "0001-01-01"}, "bad_repository", "OWNER"),
        ("add_provider_key", {"provider": "openai", "key": "${OPENAI_API_KEY}"}, "bad_key", "placeholder"),
        ("add_provider_key", {"provider": KEY, "key": "anthropic"}, "bad_argument", "provider:"),
        ("add_provider_key", {"provider": "anthropic", "key": KEY, "limit_usd": KEY}, "bad_amount", "[a key]"),
    ],
)
def test_a_bad_call_gets_a_code_and_a_next_step_and_no_key_back(call, tool, arguments, code, explanation):
    result = call(tool, **arguments)
    assert result["error"]["code"] == code
    assert result["error"]["next"]
    assert explanation in json.dumps(result)
    assert KEY not in json.dumps(result)


def test_a_result_is_kept_though_a_repeat_of_its_call_was_refused_meanwhile(call, monkeypatch):
    arguments = {"benchmark_id": 1, "idempotency_key": "first"}

    def refuse(*_):
        raise Refusal(Code.ESTIMATE_CHANGED, "The work has begun.")

    def succeed_after_a_refused_repeat(*_):
        monkeypatch.setattr(dispatch, "_run", refuse)
        assert call("validate_task", **arguments)["error"]["code"] == "estimate_changed"
        return {"queued": 2}

    monkeypatch.setattr(dispatch, "_run", succeed_after_a_refused_repeat)
    assert call("validate_task", **arguments) == {"queued": 2}
    assert call("validate_task", **arguments) == {"queued": 2}


def test_a_token_makes_none_that_can_do_more(call):
    without_read = ["fullbench:write", "fullbench:publish"]
    refused = call("create_api_token", with_scopes=without_read, name="More", scopes=["read"])
    assert refused["error"]["code"] == "scope_required"
    token = call("create_api_token", name="Less", scopes=["READ"])["token"]
    assert api_tokens.authenticate(token).scopes == ("fullbench:read",)
