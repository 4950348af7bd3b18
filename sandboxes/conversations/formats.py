"""Turns each API's requests and replies into turns. Any of this JSON may have the wrong shape, and then gives none."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sandboxes.conversations.transcripts import Turn, TurnKind, tool_call, tool_result
from sandboxes.providers.google import list_parts
from sandboxes.providers.protocol import Json, WireFormat


def input_turns(wire: WireFormat, request: Json) -> list[Turn]:
    """Returns what a request tells the model: the user's messages and the tools' results, but no system prompt."""
    return _collect(_READERS[wire][0], request)


def reply_turns(wire: WireFormat, events: Sequence[Json]) -> list[Turn]:
    """Returns what the model wrote in a reply, given the events of its stream or its one body."""
    return _collect(_READERS[wire][1], events)


def _collect(read: Callable[[Any], Iterable[Turn]], source: Any) -> list[Turn]:
    turns = []
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        for turn in read(source):
            if isinstance(turn.text, str) and isinstance(turn.tool, str) and (turn.text or turn.tool or turn.call_id):
                turns.append(turn)
    return turns


def _text_of(content: Any) -> str:
    """Returns the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("text"))
    return content or ""


def _call(name: str, arguments: Any, call_id: object) -> Turn:
    """Returns the turn for a tool call whose arguments are an object, its JSON text, or any other text."""
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments or "{}")
    return tool_call(name, arguments if isinstance(arguments, dict) else {"command": str(arguments)}, call_id)


def _chat_input(request: Json) -> Iterator[Turn]:
    for message in request["messages"]:
        if message["role"] == "user":
            yield Turn(TurnKind.USER_MESSAGE, _text_of(message["content"]))
        elif message["role"] == "tool":
            yield tool_result(_text_of(message["content"]), message["tool_call_id"])


def _chat_reply(events: Sequence[Json]) -> Iterator[Turn]:
    deltas = [choice.get("delta") or choice.get("message") or {} for e in events for choice in e.get("choices") or ()]
    reasoning = (delta.get("reasoning") or delta.get("reasoning_content") or "" for delta in deltas)
    yield Turn(TurnKind.REASONING, "".join(reasoning))
    yield Turn(TurnKind.AGENT_MESSAGE, "".join(_text_of(delta.get("content")) for delta in deltas))
    pieces_by_call = defaultdict(list)
    for delta in deltas:
        for position, piece in enumerate(delta.get("tool_calls") or ()):
            pieces_by_call[piece.get("index", position)].append(piece)
    for pieces in pieces_by_call.values():
        functions = [piece.get("function") or {} for piece in pieces]
        arguments = "".join(function.get("arguments") or "" for function in functions)
        yield _call(functions[0]["name"], arguments, pieces[0].get("id"))


def _messages_input(request: Json) -> Iterator[Turn]:
    for message in request["messages"]:
        content = message["content"] if message["role"] == "user" else []
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "text":
                yield Turn(TurnKind.USER_MESSAGE, block["text"])
            elif block["type"] == "tool_result":
                yield tool_result(_text_of(block.get("content")), block["tool_use_id"])


def _messages_reply(events: Sequence[Json]) -> Iterator[Turn]:
    blocks: dict[int, Json] = {}
    added: dict[int, list[str]] = defaultdict(list)
    for event in events:
        if event.get("type") == "message":
            blocks = dict(enumerate(event["content"]))
        elif event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta":
            added[event["index"]] += [event["delta"].get(name, "") for name in ("text", "thinking", "partial_json")]
    for index, block in blocks.items():
        text = "".join(added[index])
        if block["type"] == "text":
            yield Turn(TurnKind.AGENT_MESSAGE, block["text"] + text)
        elif block["type"] == "thinking":
            yield Turn(TurnKind.REASONING, block["thinking"] + text)
        elif block["type"] == "tool_use":
            yield _call(block["name"], text or block["input"], block["id"])


def _responses_input(request: Json) -> Iterator[Turn]:
    items = request["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if item.get("role") == "user":
            yield Turn(TurnKind.USER_MESSAGE, _text_of(item["content"]))
        elif str(item.get("type")).endswith("_call_output"):
            yield tool_result(_text_of(item["output"]), item["call_id"])


def _responses_reply(events: Sequence[Json]) -> Iterator[Turn]:
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    for item in items or events[-1].get("response", events[-1])["output"]:
        if item["type"] == "message":
            yield Turn(TurnKind.AGENT_MESSAGE, _text_of(item["content"]))
        elif item["type"] == "reasoning":
            yield Turn(TurnKind.REASONING, _text_of(item.get("summary")))
        elif "call_id" in item:
            arguments = item.get("arguments") or item.get("input") or item.get("action") or item.get("operation") or {}
            yield _call(item.get("name") or item["type"], arguments, item["call_id"])


def _gemini_input(request: Json) -> Iterator[Turn]:
    for content in request["contents"]:
        for part in content["parts"] if content.get("role") != "model" else ():
            if result := part.get("functionResponse") or part.get("function_response"):
                values = result["response"].values()
                text = "\n".join(value if isinstance(value, str) else json.dumps(value) for value in values)
                # A call may have no id, and its result is then known by the tool's name.
                yield Turn(TurnKind.TOOL_RESULT, text, result["name"], str(result.get("id") or ""))
            else:
                yield Turn(TurnKind.USER_MESSAGE, part.get("text", ""))


def _gemini_reply(events: Sequence[Json]) -> Iterator[Turn]:
    parts = [part for event in events for candidate in event.get("candidates") or () for part in list_parts(candidate)]
    yield Turn(TurnKind.REASONING, "".join(part.get("text", "") for part in parts if part.get("thought")))
    yield Turn(TurnKind.AGENT_MESSAGE, "".join(part.get("text", "") for part in parts if not part.get("thought")))
    for call in filter(None, (part.get("functionCall") for part in parts)):
        yield _call(call["name"], call.get("args") or {}, call.get("id"))


_READERS: dict[WireFormat, tuple[Callable[[Json], Iterable[Turn]], Callable[[Sequence[Json]], Iterable[Turn]]]] = {
    WireFormat.CHAT: (_chat_input, _chat_reply),
    WireFormat.OPENROUTER: (_chat_input, _chat_reply),
    WireFormat.MESSAGES: (_messages_input, _messages_reply),
    WireFormat.BEDROCK: (_messages_input, _messages_reply),
    WireFormat.RESPONSES: (_responses_input, _responses_reply),
    WireFormat.GEMINI: (_gemini_input, _gemini_reply),
}
