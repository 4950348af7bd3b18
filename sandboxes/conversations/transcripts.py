"""Turns a transcript into turns that a person can read.

Each client prints JSON lines of its own kind, and an agent can print any other lines among them.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from textwrap import indent
from typing import Any

from fullbench.util.text import one_line, sanitize


class TurnKind(StrEnum):
    """The kind of a turn in a transcript. The values are also CSS classes on an attempt's page."""

    AGENT_MESSAGE = "said"
    REASONING = "thought"
    TOOL_CALL = "did"
    TOOL_RESULT = "saw"
    USER_MESSAGE = "told"
    # An error, or a line that is not in the client's format.
    OTHER = "other"
    # The start of a pipeline's step.
    STEP = "step"


_LABELS = {
    TurnKind.AGENT_MESSAGE: "The agent",
    TurnKind.REASONING: "Its reasoning",
    TurnKind.TOOL_RESULT: "Result",
    TurnKind.USER_MESSAGE: "Message to the agent",
    TurnKind.OTHER: "Other output",
    TurnKind.STEP: "Step",
}


@dataclass(frozen=True)
class Turn:
    """An item of a transcript, such as a message, a tool call or its result, in the same form for every client."""

    kind: TurnKind
    text: str
    tool: str = ""
    # The client's id for a tool call, which its result has too.
    call_id: str = ""
    # For a subagent's turn, the id of the call that started the subagent.
    parent_call_id: str = ""
    # True for a call that the transcript has no result for.
    is_unfinished: bool = False

    @property
    def label(self) -> str:
        """The heading to show above the turn's text. For a tool call, the heading is the tool's name."""
        prefix = "Subagent · " if self.parent_call_id else ""
        suffix = " · did not finish" if self.is_unfinished else ""
        return f"{prefix}{_LABELS.get(self.kind, self.tool)}{suffix}"


# A client's `turns_in`.
EventParser = Callable[[Any], Iterable[Turn]]


@dataclass
class _Entry:
    """A transcript's turn, grouped with its result and its subagent's turns if the turn is a tool call."""

    turn: Turn
    subagent: list["_Entry"] = field(default_factory=list)
    result: Turn | None = None

    def turns(self) -> Iterator[Turn]:
        is_unfinished = self.turn.kind == TurnKind.TOOL_CALL and not self.result
        yield replace(self.turn, is_unfinished=True) if is_unfinished else self.turn
        for entry in self.subagent:
            yield from entry.turns()
        if self.result:
            yield self.result


def parse_turns(transcript: bytes, turns_in: EventParser) -> Iterator[Turn]:
    """Returns a transcript's turns in reading order: each tool call, then any subagent's work, then its result."""
    entries = _group_by_call(_printed_turns(transcript, turns_in))
    return (turn for entry in entries for turn in entry.turns() if turn.text.strip() or turn.tool)


def _group_by_call(turns: Iterable[Turn]) -> list[_Entry]:
    top_level: list[_Entry] = []
    # By call id: the call's entry, and the list that its subagent's turns go into.
    calls: dict[str, _Entry] = {}
    subagent_lists: dict[str, list[_Entry]] = {}
    for turn in turns:
        call = calls.get(turn.call_id)
        if call and not call.result:
            if turn.kind == TurnKind.TOOL_RESULT:
                call.result = turn
                continue
            if turn == call.turn:
                # A client may print a call when it starts, and again when it ends.
                continue
        entry = _Entry(turn)
        siblings = subagent_lists.get(turn.parent_call_id, top_level) if turn.parent_call_id else top_level
        siblings.append(entry)
        if turn.kind == TurnKind.TOOL_CALL:
            calls[turn.call_id] = entry
            # A subagent's own subagents go in the same list as it does, so that no transcript nests without limit.
            subagent_lists[turn.call_id] = entry.subagent if siblings is top_level else siblings
        elif turn.kind == TurnKind.STEP:
            calls.clear()
            subagent_lists.clear()
    return top_level


def _printed_turns(transcript: bytes, turns_in: EventParser) -> Iterator[Turn]:
    """Yields the turns in the order in which they were printed. A line that cannot be parsed is shown as it is."""
    for line in filter(bytes.strip, transcript.split(b"\n")):
        try:
            turns = [
                replace(turn, text=sanitize(turn.text), tool=sanitize(turn.tool)) for turn in turns_in(json.loads(line))
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            turns = [Turn(TurnKind.OTHER, sanitize(line))]
        yield from turns


def final_message(transcript: bytes, turns_in: EventParser) -> str:
    """Returns the last message that the agent, and not a subagent, wrote in a transcript, or an empty string."""
    return last_agent_message(parse_turns(transcript, turns_in))


def last_agent_message(turns: Iterable[Turn]) -> str:
    """Returns the last message that the agent, and not a subagent, wrote among these turns, or an empty string."""
    messages = [turn.text for turn in turns if turn.kind == TurnKind.AGENT_MESSAGE and not turn.parent_call_id]
    return messages[-1] if messages else ""


def format_turns(turns: Iterable[Turn]) -> str:
    """Returns the turns as plain text. Each one's text is indented, so that it cannot pass for a label."""
    return "\n".join(f"{one_line(turn.label)}:\n{indent(turn.text.rstrip(), '    ')}\n" for turn in turns)


def step_heading(step: str, client: str) -> bytes:
    """Returns the line that starts a step in a pipeline's transcript."""
    return json.dumps({"fullbench_step": step, "client": client}).encode() + b"\n"


def tool_call(tool: str, arguments: Any, call_id: object) -> Turn:
    """Returns the turn for a tool call. Its text is the shell command, or else the arguments, one a line."""
    text = arguments.get("command")
    if not isinstance(text, str):
        text = "\n".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value)}" for name, value in arguments.items()
        )
    return Turn(TurnKind.TOOL_CALL, text, tool, str(call_id or ""))


def tool_result(text: str, call_id: object, exit_code: object = 0) -> Turn:
    """Returns the transcript turn for a tool's output, with the exit code appended unless that is zero."""
    if exit_code:
        text = f"{text.rstrip()}\nExit code {exit_code}".lstrip("\n")
    return Turn(TurnKind.TOOL_RESULT, text, call_id=str(call_id or ""))
