"""A tool is a typed function. Its parameters are its input, and what it returns is its output."""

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
# In the order in which they are used.
Step = Literal["Account", "Mine", "Specs", "Tasks", "Run", "Publish", "Fork", "Private", "Workspace"]

READ, WRITE, PUBLISH = ("fullbench:read",), ("fullbench:write",), ("fullbench:publish",)
# For what could give someone else the power of either.
MANAGE = (*WRITE, *PUBLISH)


class _Brief(GenerateJsonSchema):
    """A model reads every schema at the start of each conversation."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found = super().model_schema(schema)
        found.pop("title", None)
        if self.mode == "serialization":
            # Later releases may add fields.
            found.pop("additionalProperties", None)
        return found


@dataclass(frozen=True)
class Tool:
    # Its first parameter is the caller.
    function: Callable[..., Value]
    step: Step
    role: Role
    scopes: tuple[str, ...]
    # The buttons that do the same, each as URL_NAME.ACTION.
    pages: Sequence[str]
    is_destructive: bool
    # Its result is never stored.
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
        return "idempotency_key" in self.input.model_fields

    @cached_property
    def input(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in list(inspect.signature(self.function).parameters.values())[1:]
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return self.input.model_json_schema(schema_generator=_Brief)

    @cached_property
    def output_schema(self) -> dict[str, Any]:
        output: type[Value] = get_type_hints(self.function)["return"]
        return output.model_json_schema(schema_generator=_Brief, mode="serialization")


_TOOLS: list[Tool] = []


def tool(
    step: Step,
    role: Role = Role.MEMBER,
    scopes: tuple[str, ...] = READ,
    *pages: str,
    is_destructive: bool = False,
    is_secret: bool = False,
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _TOOLS.append(Tool(function, step, role, scopes, pages, is_destructive, is_secret))
        return function

    return register


@cache
def all_tools() -> dict[str, Tool]:
    """They are loaded on first use, so that no command waits for them."""
    autodiscover_modules("tools")

    def place(each: Tool) -> tuple[int, str, int]:
        return get_args(Step).index(each.step), each.function.__module__, each.function.__code__.co_firstlineno

    return {each.name: each for each in sorted(_TOOLS, key=place)}
