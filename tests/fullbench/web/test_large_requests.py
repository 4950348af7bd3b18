"""A request with too many JSON values is refused before it is parsed."""

import json

import httpx
import pytest

from benchmarks.evaluations import run_records
from benchmarks.evaluations.sync import receiver
from fullbench.errors import Refusal
from tests.support.cli import first_json

MILLION_NUMBERS = f"[{'1,' * 10**6}1]"


def send_to_a2a(client, part):
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [part]}
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    return client.post("/a2a", content=json.dumps(request, separators=",:"))


@pytest.mark.integration
def test_the_site_refuses_a_million_numbers_wherever_they_are_put(at):
    cli = at("installed")
    headers = {
        "Authorization": f"Bearer {cli.json('token')['token']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "A2A-Version": "1.0",
    }
    with (
        cli.background("web", "--port", 0, "--json") as process,
        httpx.Client(base_url=first_json(process)["url"], headers=headers, timeout=120, trust_env=False) as client,
    ):
        for path in ("/a2a", "/mcp", "/api/sync"):
            assert "request_too_large" in client.post(path, content=MILLION_NUMBERS).text
            assert client.post(path, content="[" * 4000 + "]" * 4000).status_code < 500
        assert send_to_a2a(client, {"data": json.loads(MILLION_NUMBERS)}).status_code == 413
        assert "request_too_large" in send_to_a2a(client, {"text": MILLION_NUMBERS}).text
        list_as_text = {"tool": "validate_task", "arguments": {"benchmark_id": 1, "shas": MILLION_NUMBERS}}
        assert "request_too_large" in send_to_a2a(client, {"data": list_as_text}).text


def test_a_synced_record_is_checked_only_as_far_as_its_first_bad_item(people):
    record = json.dumps({"setups": [{"attempts": [{}] * 1000}] * 50})
    with pytest.raises(ValueError, match="validation errors") as raised:
        run_records.RunRecord.model_validate_json(record)
    assert raised.value.error_count() < 30
    with pytest.raises(Refusal, match="not the record of a run"):
        receiver.receive_run(people.owner, record.encode())
