import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from sandboxes import sockets
from sandboxes.gateway.exchange import JsonHandler, Rejected
from sandboxes.gateway.protocol import Json
from sandboxes.scripted import chat, messages, responses

KEY = "scripted-key"
_FORMATS = {"/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat}

# A status to answer with, or what becomes of the stream after its first event.
Mishap = int | Literal["stall", "cut"] | None


@dataclass
class ScriptedProvider:
    # One list for every conversation, or a function that gives a request its list.
    commands: Sequence[str] | Callable[[Json], Sequence[str]]
    key: str = KEY
    words: str = "Done."
    # Given each request, and how many commands its conversation has run.
    mishap: Callable[[Json, int], Mishap] = lambda request, turn: None
    origin: str = ""
    requests: list[Json] = field(default_factory=list)
    closing: threading.Event = field(default_factory=threading.Event)


@contextmanager
def serving(commands: Sequence[str] | Callable[[Json], Sequence[str]], key: str = KEY) -> Iterator[ScriptedProvider]:
    """Listens on loopback. Each conversation runs the commands, one a turn, and then says its `words`."""
    provider = ScriptedProvider(commands, key)
    with sockets.on_loopback(lambda *args: _Handler(provider, *args)) as port:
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
        if self.headers.get("x-api-key") != provider.key and self.headers["authorization"] != f"Bearer {provider.key}":
            raise Rejected(401, "Incorrect API key provided.")
        if not (wire := _FORMATS.get(self.path.partition("?")[0])):
            raise Rejected(404, "No such route.")
        provider.requests.append(request)
        turn = wire.turns_taken(request)
        if isinstance(mishap := provider.mishap(request, turn), int):
            raise Rejected(mishap, "This is as the script has it.")
        commands = provider.commands(request) if callable(provider.commands) else provider.commands
        command = commands[turn] if turn < len(commands) else None
        # About four bytes make a token.
        whole, events = wire.reply(request, command, provider.words, len(str(request)) // 4)
        if request.get("stream"):
            self._stream(events, mishap)
        elif mishap:
            self._go_wrong(mishap)
        else:
            self.send_whole(200, json.dumps(whole).encode())

    def _stream(self, events: list[Json], mishap: Mishap) -> None:
        self.begin_stream()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.send_chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
            if mishap:
                return self._go_wrong(mishap)
        if "type" not in events[0]:
            self.send_chunk(b"data: [DONE]\n\n")
        return self.send_chunk(b"")

    def _go_wrong(self, mishap: Mishap) -> None:
        self.close_connection = True
        if mishap == "stall":
            self.provider.closing.wait()
