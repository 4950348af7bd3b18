"""A transcript as a person reads it. Each client prints JSON lines of its own kind, and an agent can print others."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from textwrap import indent
from typing import Any, Literal

from fullbench.util.text import one_line, sanitize


@dataclass(frozen=True)
class Turn:
    kind: Literal["said", "thought", "did", "saw", "told", "other", "step"]
    text: str
    tool: str = ""
    # The client's name for a tool call, which its result has too.
    call_id: str = ""
    # For a subagent's turn, the call that started the subagent.
    parent_call_id: str = ""
    # Of a call that the transcript has no result for.
    is_unfinished: bool = False

    @property
    def label(self) -> str:
        labels = {
            "said": "The agent",
            "thought": "Its reasoning",
            "saw": "Result",
            "told": "Message to the agent",
            "other": "Other output",
            "step": "Step",
        }
        whose, ending = "Subagent · " if self.parent_call_id else "", " · did not finish" if self.is_unfinished else ""
        return f"{whose}{labels.get(self.kind, self.tool)}{ending}"


@dataclass
class _Entry:
    turn: Turn
    subagent: list["_Entry"] = field(default_factory=list)
    result: Turn | None = None

    def turns(self) -> Iterator[Turn]:
        yield replace(self.turn, is_unfinished=True) if self.turn.kind == "did" and not self.result else self.turn
        for entry in self.subagent:
            yield from entry.turns()
        if self.result:
            yield self.result


def parse_turns(transcript: bytes, turns_in: Callable[[Any], Iterable[Turn]]) -> Iterator[Turn]:
    """Calls come in the order in which they started, each followed by any subagent's work and then by its result."""
    entries: list[_Entry] = []
    calls: dict[str, _Entry] = {}
    # A subagent's own subagents go in the same list, so that no transcript nests without limit.
    homes: dict[str, list[_Entry]] = {}
    for turn in _as_printed(transcript, turns_in):
        waiting = known if (known := calls.get(turn.call_id)) and not known.result else None
        if waiting and turn.kind == "saw":
            waiting.result = turn
        # A client may give a call when it starts, and again when it ends.
        elif not (waiting and waiting.turn == turn):
            (home := homes.get(turn.parent_call_id, entries) if turn.parent_call_id else entries).append(
                entry := _Entry(turn)
            )
            if turn.kind == "did":
                calls[turn.call_id], homes[turn.call_id] = entry, entry.subagent if home is entries else home
            elif turn.kind == "step":
                calls, homes = {}, {}
    return (turn for entry in entries for turn in entry.turns() if turn.text.strip() or turn.tool)


def _as_printed(transcript: bytes, turns_in: Callable[[Any], Iterable[Turn]]) -> Iterator[Turn]:
    """A line that is not as its client writes them is shown as it is."""
    for line in filter(bytes.strip, transcript.split(b"\n")):
        try:
            turns = [
                replace(turn, text=sanitize(turn.text), tool=sanitize(turn.tool)) for turn in turns_in(json.loads(line))
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            turns = [Turn("other", sanitize(line))]
        yield from turns


def final_message(transcript: bytes, turns_in: Callable[[Any], Iterable[Turn]]) -> str:
    return last_said(parse_turns(transcript, turns_in))


def last_said(turns: Iterable[Turn]) -> str:
    said = [turn.text for turn in turns if turn.kind == "said" and not turn.parent_call_id]
    return said[-1] if said else ""


def format_turns(turns: Iterable[Turn]) -> str:
    """What was said is indented, so that it cannot pass for a label."""
    return "\n".join(f"{one_line(turn.label)}:\n{indent(turn.text.rstrip(), '    ')}\n" for turn in turns)


def step_heading(step: str, client: str) -> bytes:
    """The line with which each step starts, in a pipeline's transcript."""
    return json.dumps({"fullbench_step": step, "client": client}).encode() + b"\n"


def call(tool: str, arguments: Any, call_id: object) -> Turn:
    if isinstance(command := arguments.get("command"), str):
        return Turn("did", command, tool, str(call_id or ""))
    shown = (f"{name}: {value if isinstance(value, str) else json.dumps(value)}" for name, value in arguments.items())
    return Turn("did", "\n".join(shown), tool, str(call_id or ""))


def result(text: str, call_id: object, exit_code: object = 0) -> Turn:
    if exit_code:
        text = f"{text.rstrip()}\nExit code {exit_code}".lstrip("\n")
    return Turn("saw", text, call_id=str(call_id or ""))
