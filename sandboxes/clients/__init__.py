"""The coding clients, such as Codex: how each is installed and started, and how its transcript is read.

Start with `protocol`. Most clients are described by a manifest, in `manifests`. Four are built in, each in a module of
its own, since they print richer transcripts than the gateway can write, and take options in their own ways.

To ship another client, put its manifest and its lock in `manifests/shipped/`, as CONTRIBUTING.md says.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from sandboxes.clients.claude_code import ClaudeCode
from sandboxes.clients.codex import Codex
from sandboxes.clients.copilot import Copilot
from sandboxes.clients.manifests.client import load_shipped
from sandboxes.clients.opencode import OpenCode
from sandboxes.clients.protocol import BuiltInClient, Client
from sandboxes.conversations import recorder, transcripts
from sandboxes.conversations.transcripts import EventParser, Turn, TurnKind

BUILT_IN_CLIENTS: dict[str, BuiltInClient] = {
    "codex": Codex(),
    "claude-code": ClaudeCode(),
    "opencode": OpenCode(),
    "copilot": Copilot(),
}
# Every client that Fullbench ships, and those of them that published runs may use.
CLIENTS: dict[str, Client] = {**BUILT_IN_CLIENTS, **load_shipped()}
PUBLIC_CLIENTS: dict[str, Client] = {name: client for name, client in CLIENTS.items() if name != "copilot"}


def title_of(name: str) -> str:
    """Returns a client's name for messages and pages. A workspace's own client goes by the name that is typed."""
    return CLIENTS[name].title if name in CLIENTS else name


def event_parser(name: str) -> EventParser:
    """Returns the function that reads the lines of a client's transcript."""
    return BUILT_IN_CLIENTS[name].turns_in if name in BUILT_IN_CLIENTS else recorder.turns_in


def parse_transcript(transcript: bytes, client: str) -> Iterator[Turn]:
    """Returns the turns in a transcript, such as messages and tool calls.

    Lines are parsed in the output format of `client`, until the heading of a pipeline step names a different client.
    """

    def turns_in(event: Any) -> Iterable[Turn]:
        nonlocal client
        if "fullbench_step" not in event:
            return event_parser(client)(event)
        heading = Turn(TurnKind.STEP, f"{event['fullbench_step']}, in {title_of(event['client'])}")
        client = event["client"]
        return [heading]

    return transcripts.parse_turns(transcript, turns_in)
