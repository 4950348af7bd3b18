"""Turns typed functions into tools. A function's parameters are the tool's input, and its return type the output.

    @tool("Workspace", Role.OWNER, WRITE, "members.rename")
    def rename_workspace(caller: Caller, name: Name) -> Done:
        '''Renames the workspace.'''

The function's name and docstring are what agents see. `make docs` writes them into the tool reference.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, TypeVar, get_args, get_type_hints

from django.utils.module_loading import autodiscover_modules
from pydantic import BaseModel, ConfigDict, create_model
from pydantic.json_schema import GenerateJsonSchema

from fullbench.util.values import Value
from fullbench.workspaces.models import Role

Function = TypeVar("Function", bound=Callable[..., Value])
# The headings under which tools are listed, in the order in which they are used.
WorkflowStep = Literal["Account", "Mine", "Specs", "Tasks", "Run", "Publish", "Suites", "Fork", "Private", "Workspace"]

# The scopes that a tool can need.
READ = ("fullbench:read",)
WRITE = ("fullbench:write",)
PUBLISH = ("fullbench:publish",)
# Both are needed for a tool that could give someone else either, such as one that invites a member.
MANAGE = (*WRITE, *PUBLISH)


class _CompactSchema(GenerateJsonSchema):
    """A schema generator that leaves out titles, since a model reads every schema in each conversation."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        json_schema = super().model_schema(schema)
        json_schema.pop("title", None)
        if self.mode == "serialization":
            # Later releases may add fields to a result.
            json_schema.pop("additionalProperties", None)
        return json_schema


@dataclass(frozen=True)
class Tool:
    """A function that agents can call, with the role and the scopes that calling it needs."""

    # Its first parameter is the `Caller`.
    function: Callable[..., Value]
    step: WorkflowStep
    role: Role
    scopes: tuple[str, ...]
    # The buttons that do the same in the browser, each as URL_NAME.ACTION.
    pages: Sequence[str]
    is_destructive: bool
    # True if its result holds a secret, and so must never be stored.
    is_secret: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def is_read_only(self) -> bool:
        return self.scopes == READ

    @property
    def spends(self) -> bool:
        """Says whether the tool can spend money or credits. Every such tool takes an idempotency key."""
        return "idempotency_key" in self.input.model_fields

    @cached_property
    def input(self) -> type[BaseModel]:
        """The pydantic model of the tool's arguments, built from its function's signature."""
        hints = get_type_hints(self.function, include_extras=True)
        _caller, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {}
        for parameter in parameters:
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[parameter.name] = (hints[parameter.name], default)
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return self.input.model_json_schema(schema_generator=_CompactSchema)

    @cached_property
    def output_schema(self) -> dict[str, Any]:
        output: type[Value] = get_type_hints(self.function)["return"]
        return output.model_json_schema(schema_generator=_CompactSchema, mode="serialization")


_registered: list[Tool] = []


def tool(
    step: WorkflowStep,
    role: Role = Role.MEMBER,
    scopes: tuple[str, ...] = READ,
    *pages: str,
    is_destructive: bool = False,
    is_secret: bool = False,
) -> Callable[[Function], Function]:
    """Returns a decorator that registers a function as an agent tool. The arguments become fields of its `Tool`."""

    def register(function: Function) -> Function:
        _registered.append(Tool(function, step, role, scopes, pages, is_destructive, is_secret))
        return function

    return register


@cache
def all_tools() -> dict[str, Tool]:
    """Returns every agent tool by name, ordered by the step of the workflow in which the tool is used.

    The first call imports each app's `tools` module, which registers that app's tools.
    """
    autodiscover_modules("tools")
    return {registered.name: registered for registered in sorted(_registered, key=_position)}


def _position(registered: Tool) -> tuple[int, str, int]:
    function = registered.function
    return get_args(WorkflowStep).index(registered.step), function.__module__, function.__code__.co_firstlineno
