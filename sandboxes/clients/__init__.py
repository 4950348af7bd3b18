from collections.abc import Iterable, Iterator
from typing import Any

from sandboxes.clients import transcripts
from sandboxes.clients.claude_code import ClaudeCode
from sandboxes.clients.codex import Codex
from sandboxes.clients.copilot import Copilot
from sandboxes.clients.opencode import OpenCode
from sandboxes.clients.protocol import Client
from sandboxes.clients.transcripts import Turn

PUBLIC_CLIENTS: dict[str, Client] = {"codex": Codex(), "claude-code": ClaudeCode(), "opencode": OpenCode()}
CLIENTS: dict[str, Client] = {**PUBLIC_CLIENTS, "copilot": Copilot()}


def parse_transcript(transcript: bytes, client: str) -> Iterator[Turn]:
    """Of that client, until a step's heading names another."""
    speaker = CLIENTS[client]

    def turns_in(event: Any) -> Iterable[Turn]:
        nonlocal speaker
        if "fullbench_step" not in event:
            return speaker.turns_in(event)
        speaker = CLIENTS[event["client"]]
        return [Turn("step", f"{event['fullbench_step']}, in {speaker.title}")]

    return transcripts.parse_turns(transcript, turns_in)
