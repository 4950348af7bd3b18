"""The scripted provider's replies, as each provider's own SDK reads them."""

import json

import anthropic
import openai
import openrouter
import pytest

from sandboxes.scripted import provider as scripted

ASKED = [{"role": "user", "content": "Go."}]


@pytest.fixture(params=[["ls"], []], ids=["a command", "words"])
def served(request):
    with scripted.serving(request.param) as provider:
        yield provider.origin, "ls" if request.param else "Done."


def test_anthropic(served):
    client = anthropic.Anthropic(base_url=served[0], api_key=scripted.KEY, _strict_response_validation=True)
    with client, client.messages.stream(model="m", max_tokens=9, messages=ASKED) as stream:
        for message in (stream.get_final_message(), client.messages.create(model="m", max_tokens=9, messages=ASKED)):
            [block] = message.content
            assert (block.text if block.type == "text" else block.input["command"]) == served[1]
            assert message.usage.output_tokens > 1


def test_openai(served):
    asked = {"model": "m", "input": "Go.", "tools": [{"type": "function", "name": "exec_command"}]}
    with openai.OpenAI(base_url=f"{served[0]}/v1", api_key=scripted.KEY, _strict_response_validation=True) as client:
        *_, last = client.responses.create(**asked, stream=True)
        for response in (last.response, client.responses.create(**asked)):
            assert (response.output_text or json.loads(response.output[0].arguments)["cmd"]) == served[1]


def test_openrouter(served):
    with openrouter.OpenRouter(server_url=f"{served[0]}/v1", api_key=scripted.KEY) as client:
        first, *_, last = client.chat.send(model="m", messages=ASKED, stream=True)
        whole = client.chat.send(model="m", messages=ASKED)
    for said in (first.choices[0].delta, whole.choices[0].message):
        assert (said.content or json.loads(said.tool_calls[0].function.arguments)["command"]) == served[1]
    assert last.usage.completion_tokens == whole.usage.completion_tokens > 1
