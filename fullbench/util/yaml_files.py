"""YAML as people save it. Every value is read as the text that was typed, and every error names its line and key."""

import difflib
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, GetJsonSchemaHandler, ValidationError, model_validator
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line
from fullbench.util.values import Value

MAX_CHARACTERS = 200_000
_MOST_NODES = 20_000
_MOST_DEPTH = 20
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_CUT = re.compile(r"[ \t]*(#\d{1,12})")
NUMBER_ADVICE = "Write a number with no commas, and with a point for decimals."
_CUT_NUMBER = re.compile(r"[$-]?\d+,\d+(\.\d+)?")
_EXPECTED = {
    "string_type": "one piece of text",
    "int_type": "one whole number",
    "int_parsing": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "model_type": "a set of `key: value` lines",
    "dict_type": "a set of `key: value` lines",
}


class _NoValue(str):
    """The value of a key that has none. Under a name that the user chose, it is an empty text."""


_NO_VALUE = _NoValue()
# An item of a list that is written as `null` or `~`.
_NULL_ITEM = _NoValue()
KeyPath = tuple[str | int, ...]
Item = TypeVar("Item")
Root = TypeVar("Root", bound="Section")


def invalid_value(message: str, *key: str | int) -> PydanticCustomError:
    """For a validator to raise. A section's own names the key within it that is at fault."""
    return PydanticCustomError("wrong", "{message}", {"message": message, "key": key})


def did_you_mean(word: str, known: Iterable[str]) -> str:
    known = list(known)
    near = difflib.get_close_matches(word.lower(), known, 1)
    return f"Did you mean `{near[0]}`?" if near else f"Choose from: {', '.join(known)}."


class Section(Value):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Refuses an unknown key, and gives a known one that has no value its default."""
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise invalid_value(f"There is no such key. {did_you_mean(key, cls.model_fields)}", key)
        return {key: value for key, value in given.items() if value is not _NO_VALUE}


class _OrOne:
    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        several = handler(schema)
        return {"anyOf": [several["items"], several]}


class _AnyScalar:
    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": ["string", "number", "boolean"]}


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _values(given: Any) -> Any:
    if any(item is _NULL_ITEM for item in _listed(given)):
        raise invalid_value("A list cannot hold null. To run the default too, give it a block of its own.")
    return [item for item in _listed(given) if item is not _NO_VALUE]


def list_hint(typed: str) -> str:
    """Returns advice on writing a list, if this is several values with commas and no brackets."""
    parts = [part.strip() for part in typed.split(",") if part.strip()]
    return f"For several values, write `[{one_line(', '.join(parts))[:200]}]`." if len(parts) > 1 else ""


# One value does as well as a list of one.
OneOrMany = Annotated[tuple[Item, ...], BeforeValidator(_values), _OrOne()]
# Another program's YAML reader would take `3.10` for a number.
Scalar = Annotated[str, _AnyScalar()]


def parsed_with(parse: Callable[[str], Any]) -> AfterValidator:
    """Has a value read as the command line reads it."""

    def check(text: str) -> Any:
        try:
            return parse(text)
        except Refusal as refusal:
            raise invalid_value(str(refusal)) from refusal

    return AfterValidator(check)


def one_of(known: Iterable[str], other_names: Mapping[str, str] | None = None) -> tuple[Any, ...]:
    """In any case, and with a space or an underscore for a dash."""
    names = {re.sub("[ _]", "-", name): name for name in known}

    def check(text: str) -> str:
        word = re.sub("[ _]", "-", text.strip().lower())
        if not (name := names.get(word) or (other_names or {}).get(word)):
            raise invalid_value(f"{text[:60]!r} is not known. {list_hint(text) or did_you_mean(word, names.values())}")
        return name

    return AfterValidator(check), Field(json_schema_extra={"enum": list(names.values())})


def optional_field(default: Any, description: str, **limits: Any) -> Any:
    """It is stored only if it is not empty."""
    return Field(default=default, description=description, exclude_if=operator.not_, **limits)


class _BoundedLoader(yaml.SafeLoader):
    """Stops at the limit on values, since parsing takes far longer than anything that is done with the result."""

    nodes_left = _MOST_NODES

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.nodes_left -= 1
        if self.nodes_left < 0:
            problem = f"it has more than {_MOST_NODES:,} keys and values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        return super().compose_node(parent, index)


class Document:
    def __init__(self, text: str, name: str) -> None:
        self.name, self._left = name, _MOST_NODES
        self._lines: dict[KeyPath, int] = {(): 1}
        if len(text) > MAX_CHARACTERS:
            raise Refusal(Code.FILE_TOO_LARGE, f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        # Text that is copied from a page is often indented with spaces that do not break.
        text = re.sub("(?m)^[ \xa0-]*(?:[\\w.-]+:\xa0)?", lambda start: start[0].replace("\xa0", " "), text)
        self._text = text
        try:
            roots = [root for root in yaml.compose_all(text, _BoundedLoader) if root.tag != _NULL]
        except yaml.MarkedYAMLError as error:
            raise self._unreadable(error) from None
        except yaml.reader.ReaderError as error:
            raise self._at(text.count("\n", 0, error.position) + 1, "It holds a control character.") from None
        except RecursionError:
            raise self._at(1, "It is nested too deeply.") from None
        if len(roots) > 1:
            raise self._at(roots[1].start_mark.line + 1, "A second document starts here. Give each its own file.")
        self._data = self._plain(roots[0], ()) if roots else {}

    def read(self, model: type[Root]) -> Root:
        try:
            return model.model_validate(self._data)
        except ValidationError as error:
            first = error.errors(include_url=False)[0]
            raise self.refusal((*first["loc"], *first.get("ctx", {}).get("key", ())), _in_words(first)) from None

    def refusal(self, place: KeyPath, message: str, code: Code = Code.BAD_YAML, *next_steps: NextStep | str) -> Refusal:
        known: KeyPath = ()
        for step in place:
            # A single value has no index, where a list of one would.
            if (*known, step) in self._lines:
                known = (*known, step)
            elif step != 0:
                break
        key = next((f"`{one_line(step)[:60]}`: " for step in reversed(place) if isinstance(step, str)), "")
        return Refusal(code, f"{self.name}, line {self._lines[known]}: {key}{message}", *next_steps)

    def _plain(self, node: yaml.Node, place: KeyPath) -> Any:
        self._left -= 1
        if self._left < 0 or len(place) > _MOST_DEPTH:
            raise self._at(node.start_mark.line + 1, "With its aliases written out, the file is too large or too deep.")
        if isinstance(node, yaml.ScalarNode):
            if re.search("[\0\ud800-\udfff]", node.value):
                raise self._at(node.start_mark.line + 1, "An escape here stands for no character that can be used.")
            if not node.style and (cut := _CUT.match(self._text, node.end_mark.index)):
                raise self._at(node.end_mark.line + 1, f"`{cut[1]}` is read as a comment. Put the value in quotes.")
            if node.tag.startswith("!") or self._text.startswith("!", node.start_mark.index):
                raise self._at(node.start_mark.line + 1, "Put a value that starts with ! in quotes.")
            return None if node.tag == _NULL else node.value
        assert isinstance(node, yaml.CollectionNode)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        return self._sequence(node, place)

    def _sequence(self, node: yaml.CollectionNode, place: KeyPath) -> list[Any]:
        if node.flow_style:
            self._refuse_cut_numbers(node)
        items: list[Any] = []
        # Most lists pass over a blank item, so an item's place counts only those that have a value.
        filled = 0
        for item in node.value:
            value = self._plain(item, (*place, filled))
            if value is None:
                items.append(_NULL_ITEM if item.value else _NO_VALUE)
                continue
            self._lines[*place, filled] = item.start_mark.line + 1
            filled += 1
            items.append(value)
        return items

    def _mapping(self, node: yaml.MappingNode, place: KeyPath) -> dict[str, Any]:
        if node.flow_style:
            self._refuse_cut_values(node)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._at(line, "A key must be a word. Put text that starts with a brace in quotes.")
            if (name := self._plain(key, place) or "") in own:
                raise self._at(line, f"`{one_line(name)[:60]}` is given twice. For several values, write a list.")
            self._lines[*place, name] = line
            if key.tag != _MERGE:
                own[name] = self._plain(value, (*place, name))
                continue
            for part in _listed(self._plain(value, (*place, name))):
                if not isinstance(part, dict):
                    raise self._at(line, "`<<` takes a set of keys.")
                merged = part | merged
        return {name: _NO_VALUE if each is None else each for name, each in (merged | own).items()}

    def _refuse_cut_values(self, node: yaml.MappingNode) -> None:
        """In braces a comma ends a value, and the rest of a number or a sentence becomes a key with no colon."""
        for (_, value), (next_key, next_value) in pairwise(node.value):
            has_colon = ":" in self._text[next_key.end_mark.index : next_value.end_mark.index]
            if has_colon or not isinstance(value, yaml.ScalarNode) or value.style or value.tag == _NULL:
                continue
            typed = self._text[value.start_mark.index : next_key.end_mark.index]
            cure = NUMBER_ADVICE if _CUT_NUMBER.fullmatch(typed) else "Put text in quotes, and a list in brackets."
            raise self._at(value.start_mark.line + 1, f"The comma in `{one_line(typed)[:60]}` ends the value. {cure}")

    def _refuse_cut_numbers(self, node: yaml.CollectionNode) -> None:
        """In brackets `10,20` is two items. It is refused where a zero or the other commas show it to be one number."""
        neighbours = [
            (one, self._text[one.start_mark.index : other.end_mark.index]) for one, other in pairwise(node.value)
        ]
        has_spaced_commas = any(", " in typed for _, typed in neighbours)
        for item, typed in neighbours:
            if _CUT_NUMBER.fullmatch(typed) and (has_spaced_commas or re.search(r",0\d", typed)):
                message = f"The comma in `{typed[:60]}` makes it two values. {NUMBER_ADVICE}"
                raise self._at(item.start_mark.line + 1, message)

    def _unreadable(self, error: yaml.MarkedYAMLError) -> Refusal:
        problem, mark = one_line(str(error.problem))[:200], error.problem_mark
        hints = {"'\\t'": "Indent with spaces.", "mapping values": "Check the indent, or quote text that has a colon."}
        hints["alias" if "alias" in f"{error.context} {problem}" else "'*'"] = "Quote a pattern that starts with *."
        hints["tag"] = "Put a value that starts with ! in quotes."
        hint = next((hint for sign, hint in hints.items() if sign in f"{error.context} {problem}"), "")
        return self._at(mark.line + 1 if mark else 1, f"This is not YAML: {problem}. {hint}".strip())

    def _at(self, line: int, message: str) -> Refusal:
        return Refusal(Code.BAD_YAML, f"{self.name}, line {line}: {message}")


def _in_words(error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return "This key is missing."
    if error["type"] == "string_type" and isinstance(error["input"], dict):
        return "This must be one piece of text. Put text that has a colon in quotes."
    if expected := _EXPECTED.get(error["type"]):
        return f"This must be {expected}."
    return re.sub("^(Input|String|Tuple|Value|Dictionary) should", "This should", error["msg"]).rstrip(".") + "." * (
        error["msg"][-1] != "?"
    )
