"""Decides how the scripted model has a client run a shell command, from the tools that the client's request offers."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sandboxes.providers.payloads import nested_objects
from sandboxes.providers.protocol import Json

_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|exec|command|^run$|^sh$")
_COMMAND_PARAMETERS = ("command", "cmd", "commands", "script")
_SCHEMA_FIELDS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_PLAIN_VALUES = {"string": "Runs a command", "boolean": False, "integer": 60, "number": 60, "array": [], "object": {}}


class ToolCall(NamedTuple):
    name: str
    arguments: Json


def choose_call(request: Json, command: str) -> ToolCall | None:
    """Returns the call that runs a scripted command, or None if the request offers no shell tool.

    A command of the form `mcp__NAME JSON` calls that tool with the JSON as its arguments, and `tool:NAME JSON` calls
    the tool whose name ends in NAME.
    """
    name, _, arguments = command.partition(" ")
    offered = dict(_offered_tools(request))
    if name.startswith("mcp__"):
        return ToolCall(name, json.loads(arguments))
    if name.startswith("tool:"):
        ending = name.removeprefix("tool:")
        return ToolCall(next((each for each in offered if each.endswith(ending)), ending), json.loads(arguments))
    for name, schema in sorted(offered.items(), key=lambda item: len(item[0])):
        properties = schema.get("properties") or {}
        parameter = next((each for each in _COMMAND_PARAMETERS if each in properties), None)
        if parameter and _SHELL_TOOL.search(name):
            required = {each: _plain_value(properties.get(each, {})) for each in schema.get("required") or ()}
            value: object = command
            if _type_of(properties[parameter]) == "array":
                value = [command] if parameter == "commands" else ["bash", "-c", command]
            return ToolCall(name, required | {parameter: value})
    return None


def _offered_tools(request: Json) -> Iterator[tuple[str, Json]]:
    for tool in nested_objects(request.get("tools"), skip=_SCHEMA_FIELDS):
        if isinstance(tool.get("name"), str):
            yield tool["name"], next((tool[field] for field in _SCHEMA_FIELDS if tool.get(field)), {})


def _type_of(schema: Json) -> str:
    return str(schema.get("type", "string")).lower()


def _plain_value(schema: Json) -> Any:
    return schema["enum"][0] if schema.get("enum") else _PLAIN_VALUES.get(_type_of(schema), "")
