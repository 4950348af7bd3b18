"""Writes an agent's transcript from what passes through the gateway, so that no manifest needs a parser."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sandboxes.conversations import formats
from sandboxes.conversations.transcripts import Turn, TurnKind
from sandboxes.gateway.traffic import Call
from sandboxes.providers.protocol import Json, WireFormat

_MAX_BYTES = 64 * 2**20
_MAX_TURN_CHARACTERS = 100_000


class Recorder:
    """A listener of the gateway that appends each new turn to `transcript`, as a line of JSON.

    Each request repeats the conversation so far, so only what no earlier request held is written. The model's own turns
    are taken from its replies.
    """

    def __init__(self, wire: WireFormat, transcript: bytearray) -> None:
        self._wire = wire
        self._transcript = transcript
        self._lock = threading.Lock()
        # The most times that any one request has held each turn.
        self._seen: Counter[int] = Counter()
        # The tool of each call that has no result yet, by the call's id.
        self._open_calls: dict[str, str] = {}
        self._calls = 0

    def on_request(self, request: Json) -> None:
        held: Counter[int] = Counter()
        with self._lock:
            for turn in formats.input_turns(self._wire, request):
                # An agent may shorten an old result, which does not make it new.
                key = hash(turn.call_id or turn)
                held[key] += 1
                if held[key] > self._seen[key]:
                    self._write(self._match_call(turn) if turn.kind == TurnKind.TOOL_RESULT else turn)
            self._seen |= held

    def on_reply(self, call: Call) -> None:
        with self._lock:
            for turn in formats.reply_turns(self._wire, call.events or ()):
                if turn.kind == TurnKind.TOOL_CALL:
                    self._calls += 1
                    turn = replace(turn, call_id=turn.call_id or f"call {self._calls}")
                    self._open_calls[turn.call_id] = turn.tool
                self._write(turn)
            if call.error:
                self._write(Turn(TurnKind.OTHER, call.error))

    def _match_call(self, result: Turn) -> Turn:
        """Returns a result with its call's id. If no call has its own id, it answers the oldest call of its tool."""
        call_id = result.call_id
        if call_id not in self._open_calls:
            call_id = next((each for each, tool in self._open_calls.items() if tool == result.tool), call_id)
        self._open_calls.pop(call_id, None)
        return replace(result, tool="", call_id=call_id)

    def _write(self, turn: Turn) -> None:
        if len(self._transcript) < _MAX_BYTES:
            line = {"kind": turn.kind, "text": turn.text[:_MAX_TURN_CHARACTERS], "tool": turn.tool, "id": turn.call_id}
            self._transcript += json.dumps(line).encode() + b"\n"


def turns_in(event: Any) -> Iterator[Turn]:
    """Yields the turn in one parsed line of a transcript that a Recorder wrote."""
    yield Turn(TurnKind(event["kind"]), event["text"], event["tool"], event["id"])
