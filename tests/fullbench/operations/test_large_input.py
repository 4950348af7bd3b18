"""JSON and YAML with too many values are refused before they are parsed."""

import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.evaluations import run_records
from benchmarks.evaluations.sync import receiver
from fullbench.errors import Refusal
from fullbench.util import json_limits, yaml_files
from tests.support.cli import first_json

MILLION_NUMBERS = f"[{'1,' * 10**6}1]"
MARKS = st.text('",[]{}:\\ aé')
DOCUMENTS = st.recursive(
    st.integers() | MARKS,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(MARKS, inner, min_size=1),
    max_leaves=20,
)


def count_values(data):
    inside = data.values() if isinstance(data, dict) else data if isinstance(data, list) else []
    return sum(1 + count_values(each) for each in inside)


@given(DOCUMENTS, st.sampled_from(["utf-8", "utf-16", "utf-32"]))
def test_values_are_counted_exactly_whatever_their_strings_hold(data, encoding):
    document = json.dumps([data], ensure_ascii=False).encode(encoding)
    json_limits.require_at_most(document, count_values([data]))
    with pytest.raises(Refusal):
        json_limits.require_at_most(document, count_values([data]) - 1)


def test_the_site_refuses_a_million_numbers_wherever_they_are_put(at):
    cli = at("installed")
    token = cli.json("token")["token"]
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "A2A-Version": "1.0",
    }
    with (
        cli.background("web", "--port", 0, "--json") as process,
        httpx.Client(base_url=first_json(process)["url"], headers=headers, timeout=120, trust_env=False) as client,
    ):

        def send_to_agent(part):
            message = {"messageId": "1", "role": "ROLE_USER", "parts": [part]}
            request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
            return client.post("/a2a", content=json.dumps(request, separators=",:"))

        for path in ("/a2a", "/mcp", "/api/sync"):
            assert "request_too_large" in client.post(path, content=MILLION_NUMBERS).text
            assert client.post(path, content="[" * 4000 + "]" * 4000).status_code < 500
        assert send_to_agent({"data": json.loads(MILLION_NUMBERS)}).status_code == 413
        assert "request_too_large" in send_to_agent({"text": MILLION_NUMBERS}).text
        as_text = {"tool": "validate_task", "arguments": {"benchmark_id": 1, "shas": MILLION_NUMBERS}}
        assert "request_too_large" in send_to_agent({"data": as_text}).text


def test_a_synced_record_is_checked_only_as_far_as_its_first_bad_item(people):
    record = json.dumps({"setups": [{"attempts": [{}] * 1000}] * 50})
    with pytest.raises(ValueError, match="validation errors") as refused:
        run_records.RunRecord.model_validate_json(record)
    assert refused.value.error_count() < 30
    with pytest.raises(Refusal, match="not the record of a run"):
        receiver.receive_run(people.owner, record.encode())


def test_yaml_is_parsed_only_as_far_as_its_limit():
    # The list never ends, so this error shows that the parser did not get to the end.
    with pytest.raises(Refusal, match="more than 20,000 keys and values"):
        yaml_files.Document(f"tasks: [{'1,' * 90_000}", "evaluation.yaml")
