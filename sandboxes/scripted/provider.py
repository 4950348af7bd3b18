import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sandboxes import sockets
from sandboxes.gateway.exchange import JsonHandler, Rejected
from sandboxes.gateway.protocol import Json
from sandboxes.scripted import chat, messages, responses

KEY = "scripted-key"
_FORMATS = {"/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat}


@dataclass
class ScriptedProvider:
    commands: Sequence[str]
    key: str = KEY
    words: str = "Done."
    origin: str = ""
    requests: list[Json] = field(default_factory=list)


@contextmanager
def serving(commands: Sequence[str], key: str = KEY) -> Iterator[ScriptedProvider]:
    """Listens on loopback. Each conversation runs the commands, one a turn, and then says its `words`."""
    provider = ScriptedProvider(commands, key)
    with sockets.on_loopback(lambda *args: _Handler(provider, *args)) as port:
        provider.origin = f"http://127.0.0.1:{port}"
        yield provider


class _Handler(JsonHandler):
    def __init__(self, provider: ScriptedProvider, *args: Any) -> None:
        self.provider = provider
        super().__init__(*args)

    def answer(self) -> None:
        request, key = self.read_json(), self.provider.key
        if self.headers.get("x-api-key") != key and self.headers.get("authorization") != f"Bearer {key}":
            raise Rejected(401, "Incorrect API key provided.")
        if not (wire := _FORMATS.get(self.path.partition("?")[0])):
            raise Rejected(404, "No such route.")
        self.provider.requests.append(request)
        turn, commands = wire.turns_taken(request), self.provider.commands
        command = commands[turn] if turn < len(commands) else None
        # About four bytes make a token.
        whole, events = wire.reply(request, command, self.provider.words, len(str(request)) // 4)
        if not request.get("stream"):
            return self.send_whole(200, json.dumps(whole).encode())
        self.begin_stream()
        for event in events:
            self.send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return self.send_chunk(b"")
