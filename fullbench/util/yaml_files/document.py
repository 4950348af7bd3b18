"""Parses and validates one YAML file, and turns every error into a refusal that names its line."""

import re
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line
from fullbench.util.yaml_files.loader import NULL_TAG, TAG_ADVICE, TextLoader, line_of
from fullbench.util.yaml_files.schema import Section

MAX_CHARACTERS = 200_000

# The keys and list indexes that lead from the top of a document to one value.
KeyPath = tuple[str | int, ...]
Root = TypeVar("Root", bound=Section)

# What a value must be, by the type of pydantic's error.
_EXPECTED = {
    "string_type": "one piece of text",
    "int_type": "one whole number",
    "int_parsing": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "model_type": "a set of `key: value` lines",
    "dict_type": "a set of `key: value` lines",
}
# Advice on a syntax error, by a piece of PyYAML's message. The first that matches is given.
_SYNTAX_ADVICE = {
    "'\\t'": "Indent with spaces.",
    "mapping values": "Check the indent, or quote text that has a colon.",
    "alias": "Quote a pattern that starts with *.",
    "'*'": "Quote a pattern that starts with *.",
    "tag": TAG_ADVICE,
    "but found '<scalar>'": "Check the indent, or quote text that starts with a brace, a bracket or a quotation mark.",
}


class Document:
    """A parsed YAML file. The constructor refuses bad syntax, and `read` validates the file's content."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        if len(text) > MAX_CHARACTERS:
            raise Refusal(Code.FILE_TOO_LARGE, f"{name} is over the limit of {MAX_CHARACTERS:,} characters.")
        text = _normalize_white_space(text)
        try:
            self._root, self._data = self._parse(text)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_refusal(error) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._refusal_at(line, "It holds a control character.") from None
        except RecursionError:
            raise self._refusal_at(1, "It is nested too deeply.") from None

    def read(self, model: type[Root]) -> Root:
        """Validates the document against a model, and returns the instance. Refuses with the first error."""
        try:
            return model.model_validate(self._data)
        except ValidationError as error:
            first = error.errors(include_url=False)[0]
            path = (*first["loc"], *first.get("ctx", {}).get("key", ()))
            raise self.refusal(path, _describe(first)) from None

    def refusal(self, path: KeyPath, message: str, code: Code = Code.BAD_YAML, *next_steps: NextStep | str) -> Refusal:
        """Returns a refusal about the value at `path`, which names the file, the line and the key."""
        keys = [step for step in path if isinstance(step, str)]
        if keys:
            message = f"`{one_line(keys[-1])[:60]}`: {message}"
        # YAML that was made from an option has no lines that a person could look at.
        place = self.name if self.name.startswith("--") else f"{self.name}, line {self._line_of(path)}"
        return Refusal(code, f"{place}: {message}", *next_steps)

    def _parse(self, text: str) -> tuple[yaml.Node | None, Any]:
        """Parses the YAML text, and returns its root node, which has line numbers, and its content as plain data."""
        loader = TextLoader(text)
        roots = []
        while loader.check_node():
            root = loader.get_node()
            if root and root.tag != NULL_TAG:
                roots.append(root)
        if len(roots) > 1:
            raise self._refusal_at(line_of(roots[1]), "A second document starts here. Give each its own file.")
        if not roots:
            return None, {}
        if loader.problems:
            first = min(loader.problems, key=lambda problem: problem.line)
            raise self._refusal_at(first.line, first.message)
        return roots[0], loader.construct_document(roots[0])

    def _line_of(self, path: KeyPath) -> int:
        """Returns the line number of the YAML value at `path`, or of its nearest ancestor if the value is missing."""
        line = 1
        node = self._root
        for step in path:
            if child := _find_child(node, step):
                line, node = child
            # A single value has no index 0, although its model reads it as a list of one.
            elif step != 0:
                break
        return line

    def _syntax_refusal(self, error: yaml.MarkedYAMLError) -> Refusal:
        problem = one_line(str(error.problem))[:200]
        details = f"{error.context} {problem}"
        advice = next((advice for sign, advice in _SYNTAX_ADVICE.items() if sign in details), "")
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return self._refusal_at(line, f"This is not YAML: {problem}. {advice}".strip())

    def _refusal_at(self, line: int, message: str) -> Refusal:
        return Refusal(Code.BAD_YAML, f"{self.name}, line {line}: {message}")


def _normalize_white_space(text: str) -> str:
    """Converts line ends to LF, and converts no-break spaces in YAML indentation to ordinary spaces.

    Text that was copied from a web page is often indented with no-break spaces.
    """
    text = re.sub(r"\r\n?", "\n", text)
    return re.sub("(?m)^[ \xa0-]*(?:[\\w.-]+:\xa0)?", lambda indent: indent[0].replace("\xa0", " "), text)


def _find_child(node: yaml.Node | None, step: str | int) -> tuple[int, yaml.Node] | None:
    """Returns the line number and the YAML node of the mapping key or list index `step` within `node`, or None."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.value == step:
                return line_of(key), value
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
        # Most lists skip blank items, so an index counts only the items that have a value.
        items = [item for item in node.value if item.tag != NULL_TAG]
        if 0 <= step < len(items):
            return line_of(items[step]), items[step]
    return None


def _describe(error: ErrorDetails) -> str:
    """Returns a plain sentence that explains a pydantic validation error to the person who wrote the YAML file."""
    if error["type"] == "missing":
        return "This key is missing."
    if error["type"] == "string_type" and isinstance(error["input"], dict):
        return "This must be one piece of text. Put text that has a colon in quotes."
    if expected := _EXPECTED.get(error["type"]):
        return f"This must be {expected}."
    message = re.sub("^(Input|String|Tuple|Value|Dictionary) should", "This should", error["msg"])
    return message if message.endswith("?") else f"{message.rstrip('.')}."
