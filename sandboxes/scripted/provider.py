import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from sandboxes.gateway.json_http import JsonHandler, Rejected
from sandboxes.network import socket_servers
from sandboxes.providers.protocol import Json
from sandboxes.scripted import aws_frames, chat, messages, responses
from sandboxes.scripted.failures import FAILURES, Failure

KEY = "scripted-key"
_FORMATS = {
    **dict.fromkeys(["/v1/messages"], messages),
    **dict.fromkeys(["/v1/responses", "/responses", "/openai/v1/responses"], responses),
    **dict.fromkeys(["/v1/chat/completions", "/chat/completions"], chat),
}
_BEDROCK = re.compile(r"/model/([^/]+)/invoke(-with-response-stream)?")

# A failure or its name; a status to answer with; or `stall` or `cut`, for the stream after its first event.
Mishap = Failure | str | int | None
# Copilot serves these models only as responses.
_ONLY_AS_RESPONSES = re.compile(r"gpt-(5\.[5-9]|[6-9]|.*-codex)")


@dataclass
class ScriptedProvider:
    # One list for every conversation, or a function that gives a request its list.
    commands: Sequence[str] | Callable[[Json], Sequence[str]]
    key: str = KEY
    final_message: str = "Done."
    # Given each request, and how many commands its conversation has run.
    choose_failure: Callable[[Json, int], Mishap] = lambda request, turn: None
    # If given, the key belongs to no single Anthropic workspace, and each request must name this one.
    workspace_id: str = ""
    origin: str = ""
    requests: list[Json] = field(default_factory=list)
    closing: threading.Event = field(default_factory=threading.Event)


@contextmanager
def serve_provider(
    commands: Sequence[str] | Callable[[Json], Sequence[str]], key: str = KEY
) -> Iterator[ScriptedProvider]:
    """Listens on loopback. Each conversation runs the commands, one a turn, and then says its `words`."""
    provider = ScriptedProvider(commands, key)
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

    def answer(self) -> None:
        request, provider = self.read_json(), self.provider
        path = self.path.partition("?")[0]
        offered = self.headers["api-key" if path.startswith("/openai/") else "x-api-key"]
        if provider.key and offered != provider.key and self.headers["authorization"] != f"Bearer {provider.key}":
            raise Rejected(401, "Incorrect API key provided.")
        if on_bedrock := _BEDROCK.fullmatch(path):
            if "anthropic_version" not in request or {"model", "stream"} & request.keys():
                raise Rejected(400, "Malformed input request.")
            request |= {"model": unquote(on_bedrock[1]), "stream": bool(on_bedrock[2])}
        if not (wire := messages if on_bedrock else _FORMATS.get(path)):
            raise Rejected(404, "No such route.")
        provider.requests.append(request)
        turn = wire.turns_taken(request)
        mishap = self._mishap(request, path, turn)
        if isinstance(mishap, int):
            # The refusal of a malformed request names the part that is wrong.
            raise Rejected(mishap, f"{'messages: ' if mishap == 400 else ''}This is as the script has it.")
        commands = provider.commands(request) if callable(provider.commands) else provider.commands
        command = commands[turn] if turn < len(commands) else None
        # About four bytes make a token.
        whole, events = wire.reply(request, command, provider.final_message, len(str(request)) // 4)
        if isinstance(mishap, Failure):
            if mishap.events and request.get("stream"):
                self._stream([*events[: mishap.after], *mishap.events], None, bool(on_bedrock))
            else:
                self.send_whole(mishap.status, mishap.body, dict(mishap.headers))
        elif request.get("stream"):
            self._stream(events, mishap, bool(on_bedrock))
        elif mishap:
            self._go_wrong(mishap)
        else:
            self.send_whole(200, json.dumps(whole).encode())

    def _mishap(self, request: Json, path: str, turn: int) -> Mishap:
        if self.provider.workspace_id and self.headers["anthropic-workspace-id"] != self.provider.workspace_id:
            return FAILURES["anthropic_no_workspace"]
        is_copilots_chat = path == "/chat/completions" and "copilot-integration-id" in self.headers
        if is_copilots_chat and _ONLY_AS_RESPONSES.match(str(request.get("model"))):
            return FAILURES["copilot_responses_only"]
        mishap = self.provider.choose_failure(request, turn)
        return FAILURES[mishap] if isinstance(mishap, str) and mishap not in ("stall", "cut") else mishap

    def _stream(self, events: list[Json], mishap: Mishap, is_framed: bool) -> None:
        self.begin_stream(aws_frames.CONTENT_TYPE if is_framed else "text/event-stream")
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.send_chunk(aws_frames.chunk(event) if is_framed else f"{name}data: {json.dumps(event)}\n\n".encode())
            if mishap:
                return self._go_wrong(mishap)
        if "type" not in events[0] and not is_framed:
            self.send_chunk(b"data: [DONE]\n\n")
        return self.send_chunk(b"")

    def _go_wrong(self, mishap: Mishap) -> None:
        self.close_connection = True
        if mishap == "stall":
            self.provider.closing.wait()
