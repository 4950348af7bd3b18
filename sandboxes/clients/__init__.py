"""The coding clients, such as Codex: how each is installed and started, and how its transcript is read.

Start with `protocol`, then read `claude_code` as an example. This package may import `providers` and `backends`.

To add a client:

1. Write a class that implements `protocol.Client`, in a module of its own. The client must be published on npm as a
   Linux binary, and must be able to send its requests to a base URL that we give it.
2. Add it to CLIENTS, which lets evaluations use it. PUBLIC_CLIENTS lets published runs use it too.
3. If its shell tool has a new name or new arguments, teach `sandboxes.scripted` to call it.
4. Add it to tests/sandboxes/clients/test_clients.py, which runs the real program against the scripted provider.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from sandboxes.clients import transcripts
from sandboxes.clients.claude_code import ClaudeCode
from sandboxes.clients.codex import Codex
from sandboxes.clients.copilot import Copilot
from sandboxes.clients.opencode import OpenCode
from sandboxes.clients.protocol import Client
from sandboxes.clients.transcripts import Turn, TurnKind

PUBLIC_CLIENTS: dict[str, Client] = {"codex": Codex(), "claude-code": ClaudeCode(), "opencode": OpenCode()}
CLIENTS: dict[str, Client] = {**PUBLIC_CLIENTS, "copilot": Copilot()}


def parse_transcript(transcript: bytes, client: str) -> Iterator[Turn]:
    """Returns the turns in a transcript, such as messages and tool calls.

    Lines are parsed in the output format of `client`, until the heading of a pipeline step names a different client.
    """
    current = CLIENTS[client]

    def turns_in(event: Any) -> Iterable[Turn]:
        nonlocal current
        if "fullbench_step" not in event:
            return current.turns_in(event)
        current = CLIENTS[event["client"]]
        return [Turn(TurnKind.STEP, f"{event['fullbench_step']}, in {current.title}")]

    return transcripts.parse_turns(transcript, turns_in)
