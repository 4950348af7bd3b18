"""Sends one small request through the gateway to a real provider, and says what is odd in its reply."""

from collections.abc import Iterator

import httpx

from fullbench.hooks import Finding
from fullbench.util.text import one_line
from sandboxes.conversations.recorder import Recorder, turns_in
from sandboxes.conversations.transcripts import TurnKind, parse_turns
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.model_names import is_same_model
from sandboxes.providers.protocol import Json, WireFormat

_PROMPT = "Call the tool once, with the command `echo ready`, and say nothing."
_TOOL = {"name": "bash", "description": "Runs a shell command."}
_SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
_CENT = 10_000
_MAX_OUTPUT_TOKENS = 1500
_REPORT = "Runs on this provider may be wrong. Please report this output."


def try_route(route: Route) -> Iterator[Finding]:
    """Yields what one streamed request shows. Its output is limited to what a cent buys, and to 1,500 tokens."""
    output_price = float(route.prices.output or 0)
    max_tokens = min(_MAX_OUTPUT_TOKENS, int(_CENT / output_price)) if output_price else _MAX_OUTPUT_TOKENS
    path, request = _build_request(route, max_tokens)
    session = GatewaySession(route)
    transcript = bytearray()
    session.listeners.append(Recorder(route.provider.wire, transcript))
    headers = {"authorization": f"Bearer {session.token}", "anthropic-version": "2023-06-01"}
    with (
        server.serve_gateway(session) as socket,
        httpx.Client(transport=httpx.HTTPTransport(uds=str(socket)), timeout=300) as client,
    ):
        try:
            client.post(server.URL + path, json=request, headers=headers)
        except httpx.HTTPError as error:
            yield Finding("provider", "streaming", False, f"The reply broke off ({type(error).__name__}).", _REPORT)
    traffic = session.traffic
    if not traffic.answered:
        yield Finding(
            "provider", "answer", False, traffic.last_error or "It never answered.", "Check the key and the model."
        )
        return
    yield Finding("provider", "streaming", True, f"{route.model} streamed a whole reply.")
    calls = [turn for turn in parse_turns(bytes(transcript), turns_in) if turn.kind == TurnKind.TOOL_CALL]
    detail = (
        f"It called {one_line(calls[0].tool)[:40]}: {one_line(calls[0].text)[:60]}" if calls else "It called no tool."
    )
    yield Finding(
        "provider",
        "tool call",
        bool(calls),
        detail,
        f"It may have used its {max_tokens} tokens on reasoning. Try another --model.",
    )
    yield from _describe_traffic(route, traffic)


def _describe_traffic(route: Route, traffic: Traffic) -> Iterator[Finding]:
    usage = traffic.usage
    is_metered = bool(usage.prompt and usage.output and not traffic.estimated)
    cost = (
        f"${traffic.microdollars / 1e6:.4f}"
        if traffic.is_priced and traffic.microdollars is not None
        else "a price that is unknown"
    )
    detail = (
        f"{usage.prompt:,} tokens in and {usage.output:,} out, for {cost}."
        if is_metered
        else "It did not say what it used."
    )
    yield Finding("provider", "metering", is_metered, detail, _REPORT)
    differences = [f"answered as {name}" for name in traffic.models if not is_same_model(name, route.model)]
    differences += [f"used {tool}" for tool in traffic.server_tools]
    detail = (
        f"It {' and '.join(differences)}." if differences else "It answered as that model, with no tool of its own."
    )
    yield Finding("provider", "model", not differences, detail, "A public run on this model could not be ranked.")


def _build_request(route: Route, max_tokens: int) -> tuple[str, Json]:
    """Returns the path and the body of a streamed request that offers one tool, in the route's format."""
    wire = route.provider.wire
    path = next(iter(route.provider.routes)).replace("MODEL", route.model)
    common: Json = {"model": route.model, "stream": True}
    messages = [{"role": "user", "content": _PROMPT}]
    if wire == WireFormat.GEMINI:
        return path, {
            "contents": [{"role": "user", "parts": [{"text": _PROMPT}]}],
            "tools": [{"functionDeclarations": [{**_TOOL, "parametersJsonSchema": _SCHEMA}]}],
            "generationConfig": {"maxOutputTokens": max_tokens},
        }
    if wire == WireFormat.RESPONSES:
        tools = [{"type": "function", **_TOOL, "parameters": _SCHEMA}]
        return path, {**common, "input": messages, "tools": tools, "store": False, "max_output_tokens": max_tokens}
    if wire in (WireFormat.MESSAGES, WireFormat.BEDROCK):
        head = common if wire == WireFormat.MESSAGES else {"anthropic_version": "bedrock-2023-05-31"}
        return path, {
            **head,
            "messages": messages,
            "tools": [{**_TOOL, "input_schema": _SCHEMA}],
            "max_tokens": max_tokens,
        }
    tools = [{"type": "function", "function": {**_TOOL, "parameters": _SCHEMA}}]
    return path, {**common, "messages": messages, "tools": tools, "max_tokens": max_tokens}
