"""The scripted provider's replies, as each provider's own SDK reads them."""

import json
from types import SimpleNamespace

import anthropic
import botocore.session
import openai
import openrouter
import pytest
from anthropic.types.shared import ErrorResponse
from botocore.config import Config
from botocore.exceptions import ClientError

from sandboxes.scripted import provider as scripted
from sandboxes.scripted.failures import FAILURES

pytestmark = pytest.mark.integration

MESSAGES = [{"role": "user", "content": "Go."}]


@pytest.fixture(params=[["ls"], []], ids=["a command", "a message"])
def served(request):
    with scripted.serve_provider(request.param) as provider:
        yield SimpleNamespace(origin=provider.origin, expected="ls" if request.param else "Done.")


def test_anthropic_s_sdk_reads_a_reply(served):
    client = anthropic.Anthropic(base_url=served.origin, api_key=scripted.KEY, _strict_response_validation=True)
    with client, client.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
        for message in (stream.get_final_message(), client.messages.create(model="m", max_tokens=9, messages=MESSAGES)):
            [block] = message.content
            assert (block.text if block.type == "text" else block.input["command"]) == served.expected
            assert message.usage.output_tokens > 1


def test_openai_s_sdk_reads_a_reply(served):
    request = {
        "model": "m",
        "input": "Go.",
        "tools": [
            {"type": "function", "name": "exec_command", "parameters": {"properties": {"cmd": {"type": "string"}}}}
        ],
    }
    with openai.OpenAI(
        base_url=f"{served.origin}/v1", api_key=scripted.KEY, _strict_response_validation=True
    ) as client:
        *_, last = client.responses.create(**request, stream=True)
        for response in (last.response, client.responses.create(**request)):
            assert (response.output_text or json.loads(response.output[0].arguments)["cmd"]) == served.expected


def test_openrouter_s_sdk_reads_a_reply(served):
    with openrouter.OpenRouter(server_url=f"{served.origin}/v1", api_key=scripted.KEY) as client:
        first, *_, last = client.chat.send(model="m", messages=MESSAGES, stream=True)
        completion = client.chat.send(model="m", messages=MESSAGES)
    for message in (first.choices[0].delta, completion.choices[0].message):
        assert (message.content or json.loads(message.tool_calls[0].function.arguments)["command"]) == served.expected
    assert last.usage.completion_tokens == completion.usage.completion_tokens > 1


def failures_of(provider):
    return [name for name in FAILURES if name.startswith(f"{provider}_")]


@pytest.fixture(scope="module")
def failing_origin():
    """Yields the URL of a provider that fails in the way that a request's model names."""
    with scripted.serve_provider([]) as provider:
        provider.choose_failure = lambda request, turn: request["model"]
        yield provider.origin


@pytest.fixture(scope="module")
def sdks(failing_origin):
    options = {"api_key": scripted.KEY, "max_retries": 0}
    with (
        anthropic.Anthropic(base_url=failing_origin, **options) as anthropic_client,
        openai.OpenAI(base_url=f"{failing_origin}/v1", **options) as openai_client,
        openrouter.OpenRouter(
            server_url=f"{failing_origin}/v1", api_key=scripted.KEY, retry_config=None
        ) as openrouter_client,
    ):
        yield SimpleNamespace(anthropic=anthropic_client, openai=openai_client, openrouter=openrouter_client)


@pytest.mark.parametrize("name", failures_of("openai"))
def test_openai_s_sdk_reads_a_failure(sdks, name):
    with pytest.raises(openai.APIError) as raised:
        list(sdks.openai.responses.create(model=name, input="Go.", stream=True))
    error = json.loads(FAILURES[name].body)["error"]
    assert raised.value.code == error["code"]
    assert raised.value.type == error["type"]
    assert isinstance(raised.value, openai.APIStatusError) == (not FAILURES[name].events)


@pytest.mark.parametrize("name", failures_of("anthropic"))
def test_anthropic_s_sdk_reads_a_failure(sdks, name):
    with pytest.raises(anthropic.APIStatusError) as raised:
        list(sdks.anthropic.messages.create(model=name, max_tokens=9, messages=MESSAGES, stream=True))
    error = json.loads(FAILURES[name].body)["error"]
    assert ErrorResponse.model_validate(raised.value.body).error.type == error["type"]
    if "details" in error:
        assert raised.value.details.error_code == error["details"]["error_code"]
        assert type(raised.value) not in (anthropic.BadRequestError, anthropic.RateLimitError)


@pytest.mark.parametrize("name", failures_of("openrouter"))
def test_openrouter_s_sdk_reads_a_failure(sdks, name):
    if FAILURES[name].events:
        *_, last = sdks.openrouter.chat.send(model=name, messages=MESSAGES, stream=True)
        error = last.error
    else:
        with pytest.raises(openrouter.errors.OpenRouterError) as raised:
            sdks.openrouter.chat.send(model=name, messages=MESSAGES, stream=True)
        error = raised.value.data.error
    assert error.code == json.loads(FAILURES[name].body)["error"]["code"]


@pytest.fixture(scope="module")
def bedrock(failing_origin):
    config = Config(signature_version=botocore.UNSIGNED, retries={"total_max_attempts": 1}, proxies={})
    client = botocore.session.get_session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=failing_origin, config=config
    )
    client.meta.events.register(
        "before-send", lambda request, **_: request.headers.update({"authorization": f"Bearer {scripted.KEY}"})
    )
    yield client
    client.close()


@pytest.mark.parametrize("name", failures_of("bedrock"))
def test_botocore_reads_a_failure_as_an_exception_of_bedrock_s(bedrock, name):
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "messages": MESSAGES})
    with pytest.raises(ClientError) as raised:
        list(bedrock.invoke_model_with_response_stream(modelId=name, body=body)["body"])
    operation = bedrock.meta.service_model.operation_model("InvokeModelWithResponseStream")
    code = raised.value.response["Error"]["Code"]
    if FAILURES[name].events:
        assert code in operation.output_shape.members["body"].members
    else:
        statuses = {shape.name: shape.metadata["error"]["httpStatusCode"] for shape in operation.error_shapes}
        assert statuses[code] == FAILURES[name].status
