"""Serves a fake provider on loopback, whose model runs a list of shell commands and then says a final message.

with serve_provider(["echo fixed >file.txt"]) as provider:
    provider.choose_failure = lambda request, turn: "anthropic_overloaded" if turn else None
    ...  # Point a gateway or a client at provider.origin, with provider.key.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from sandboxes.gateway.json_http import JsonHandler, RequestRejected
from sandboxes.network import socket_servers
from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import Json
from sandboxes.scripted import aws_frames, chat, gemini, messages, responses, text_protocols
from sandboxes.scripted.failures import FAILURES, ErrorResponse

KEY = "scripted-key"
# The module that builds the replies for each path.
_FORMATS = {
    "/v1/messages": messages,
    "/v1/responses": responses,
    "/responses": responses,
    "/openai/v1/responses": responses,
    "/v1/chat/completions": chat,
    "/openai/v1/chat/completions": chat,
    "/chat/completions": chat,
}
_BEDROCK_PATH = re.compile(r"/model/(?P<model>[^/]+)/invoke(?P<stream>-with-response-stream)?")
_GEMINI_PATH = re.compile(
    r"/v1(?:beta)?/models/(?P<model>[^/]+):(?P<method>generateContent|streamGenerateContent|countTokens)"
)
# Copilot serves these models only as responses.
_RESPONSES_ONLY_MODELS = re.compile(r"gpt-(5\.[5-9]|[6-9]|.*-codex)")

# After the first event of a stream, the provider goes silent or closes the connection.
STALL = "stall"
CUT = "cut"
# How a request should fail: an ErrorResponse or its name in FAILURES, an HTTP status, STALL or CUT. None succeeds.
ScriptedFailure = ErrorResponse | str | int | None
# One list of commands for every conversation, or a function that gives each request its list.
Script = Sequence[str] | Callable[[Json], Sequence[str]]


@dataclass
class ScriptedProvider:
    """The behaviour of a running fake provider, which may be changed at any time, and the requests that it has had."""

    commands: Script
    key: str = KEY
    # What the commands change, for a client that can only edit files.
    patch: bytes = b""
    # The text that ends each conversation, or a function that gives it for each request.
    final_message: str | Callable[[Json], str] = "Done."
    # Is given each request, and how many commands its conversation has run.
    choose_failure: Callable[[Json, int], ScriptedFailure] = lambda request, turn: None
    # If given, the key belongs to no single Anthropic workspace, and each request must name this one.
    workspace_id: str = ""
    origin: str = ""
    requests: list[Json] = field(default_factory=list)
    # The tokens of the replies that it has built, as its own count gives them.
    usage: Usage = field(default_factory=Usage)
    closing: threading.Event = field(default_factory=threading.Event)

    def next_action(self, request: Json, turn: int) -> tuple[str | None, str]:
        """Returns the command that a conversation runs in this turn, or else None and the text to answer with."""
        commands = list(self.commands(request) if callable(self.commands) else self.commands)
        message = self.final_message(request) if callable(self.final_message) else self.final_message
        if text := text_protocols.reply_in_text(request, commands, self.patch, message):
            return None, text
        return commands[turn] if turn < len(commands) else text_protocols.closing_command(request), message


@contextmanager
def serve_provider(commands: Script, key: str = KEY, patch: bytes = b"") -> Iterator[ScriptedProvider]:
    """Serves a fake provider on loopback. Each conversation runs the commands, one a turn, and then ends."""
    provider = ScriptedProvider(commands, key, patch)
    with socket_servers.serve_on_loopback(lambda *args: _Handler(provider, *args)) as port:
        provider.origin = f"http://127.0.0.1:{port}"
        try:
            yield provider
        finally:
            provider.closing.set()


class _Handler(JsonHandler):
    def __init__(self, provider: ScriptedProvider, *args: Any) -> None:
        self.provider = provider
        super().__init__(*args)

    def handle_post(self) -> None:
        request = self.read_json()
        path = self.path.partition("?")[0]
        self._require_key(path)
        bedrock = _BEDROCK_PATH.fullmatch(path)
        if bedrock:
            if "anthropic_version" not in request or {"model", "stream"} & request.keys():
                raise RequestRejected(400, "Malformed input request.")
            request |= {"model": unquote(bedrock["model"]), "stream": bool(bedrock["stream"])}
        wire = messages if bedrock else _FORMATS.get(path)
        if google := _GEMINI_PATH.fullmatch(path):
            if {"model", "stream"} & request.keys():
                raise RequestRejected(400, "Invalid JSON payload received.")
            if google["method"] == "countTokens":
                self.send_body(200, json.dumps({"totalTokens": len(str(request)) // 4}).encode())
                return
            request |= {"model": unquote(google["model"]), "stream": self.path.endswith("Content?alt=sse")}
            wire = gemini
        if not wire:
            raise RequestRejected(404, "No such route.")

        self.provider.requests.append(request)
        turn = wire.commands_run(request)
        failure = self._choose_failure(request, path, turn)
        if isinstance(failure, int):
            # The error for a malformed request names the part that is wrong.
            part = "messages: " if failure == 400 else ""
            raise RequestRejected(failure, f"{part}This is as the script has it.")
        command, text = self.provider.next_action(request, turn)
        # About four bytes make a token.
        input_tokens = len(str(request)) // 4
        body, events = wire.build_reply(request, command, text, input_tokens)
        cached = input_tokens * 4 // 5 if turn else 0
        self.provider.usage += Usage(input=input_tokens - cached, cache_read=cached, output=_output_tokens(body))

        if isinstance(failure, ErrorResponse):
            if failure.events and request.get("stream"):
                self._stream([*events[: failure.after], *failure.events], None, is_bedrock=bool(bedrock))
            else:
                self.send_body(failure.status, failure.body, dict(failure.headers))
        elif request.get("stream"):
            self._stream(events, failure, is_bedrock=bool(bedrock))
        elif failure:
            self._break_off(failure)
        else:
            self.send_body(200, json.dumps(body).encode())

    def _require_key(self, path: str) -> None:
        key = self.provider.key
        header = "api-key" if path.startswith("/openai/") else "x-api-key"
        offered = self.headers["x-goog-api-key" if _GEMINI_PATH.fullmatch(path) else header]
        if key and offered != key and self.headers["authorization"] != f"Bearer {key}":
            raise RequestRejected(401, "Incorrect API key provided.")

    def _choose_failure(self, request: Json, path: str, turn: int) -> ScriptedFailure:
        if self.provider.workspace_id and self.headers["anthropic-workspace-id"] != self.provider.workspace_id:
            return FAILURES["anthropic_no_workspace"]
        is_copilot_chat = path == "/chat/completions" and "copilot-integration-id" in self.headers
        if is_copilot_chat and _RESPONSES_ONLY_MODELS.match(str(request.get("model"))):
            return FAILURES["copilot_responses_only"]
        failure = self.provider.choose_failure(request, turn)
        return FAILURES[failure] if isinstance(failure, str) and failure not in (STALL, CUT) else failure

    def _stream(self, events: list[Json], failure: str | None, *, is_bedrock: bool) -> None:
        self.begin_stream(aws_frames.CONTENT_TYPE if is_bedrock else "text/event-stream")
        for event in events:
            self.send_chunk(aws_frames.encode_event(event) if is_bedrock else _server_sent_event(event))
            if failure:
                self._break_off(failure)
                return
        # Only chat completions end with this marker.
        if "type" not in events[0] and "candidates" not in events[0] and not is_bedrock:
            self.send_chunk(b"data: [DONE]\n\n")
        self.send_chunk(b"")

    def _break_off(self, failure: str) -> None:
        self.close_connection = True
        if failure == STALL:
            self.provider.closing.wait()


def _output_tokens(body: Json) -> int:
    if counts := body.get("usageMetadata"):
        return int(counts["totalTokenCount"] - counts["promptTokenCount"])
    return int(body["usage"].get("output_tokens") or body["usage"]["completion_tokens"])


def _server_sent_event(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
