"""A PyYAML loader that reads every value as the text that was typed, and notes YAML's common pitfalls.

Standard YAML would read `3.10` as the number 3.1, `no` as false, and the `#12` of `fixes #12` as a comment.
"""

import re
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from fullbench.util.text import one_line

NULL_TAG = "tag:yaml.org,2002:null"
NUMBER_ADVICE = "Write a number with no commas, and with a point for decimals."
TAG_ADVICE = "Put a value that starts with ! in quotes."

_MERGE_TAG = "tag:yaml.org,2002:merge"
_MAX_NODES = 20_000
_MAX_DEPTH = 20
_ISSUE_NUMBER = re.compile(r"[ \t]*(#\d{1,12})")
_NUMBER_WITH_COMMA = re.compile(r"[$-]?\d+,\d+(\.\d+)?")


class _Blank(str):
    """The type of the empty string that marks a YAML key with no value. Code tells it from "" with `is`."""


# The value of a key or a list item that has none. Under a key that the user named, it is simply an empty text.
NO_VALUE = _Blank()
# A list item that is written as `null` or `~`.
NULL_ITEM = _Blank()


class Problem(NamedTuple):
    """The line number and explanation of a likely mistake in a YAML file, whose syntax is nonetheless valid."""

    line: int
    message: str


class _Extent(NamedTuple):
    """The number of nodes in a YAML value and its nesting depth, once its aliases are expanded."""

    nodes: int
    depth: int


# An alias inside the node that it names has no extent yet, and would expand for ever.
_ENDLESS = _Extent(_MAX_NODES, _MAX_DEPTH)


def line_of(node: yaml.Node) -> int:
    """Returns the line on which a node starts, counting from 1."""
    return int(node.start_mark.line) + 1


class TextLoader(yaml.SafeLoader):
    """A YAML loader that builds only dicts, lists and strings.

    Parsing collects likely mistakes in `problems`. If there are any, the caller must not build data from the nodes.
    """

    # With no constructor for any tag, PyYAML picks one of the three `construct_` methods by the kind of node.
    yaml_constructors: dict[Any, Any] = {}  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.problems: list[Problem] = []
        self._text = text
        self._node_count = 0
        self._extents: dict[yaml.Node, _Extent] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Parses one YAML node, and records any likely mistakes in it in `problems`.

        Raises a YAML error as soon as the file has too many nodes, since parsing is the slow part of reading a file.
        """
        self._node_count += 1
        if self._node_count > _MAX_NODES:
            problem = f"it has more than {_MAX_NODES:,} keys and values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        is_alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        if is_alias:
            return node
        if isinstance(node, yaml.MappingNode):
            self._check_mapping(node)
        elif isinstance(node, yaml.SequenceNode):
            self._check_sequence(node)
        else:
            self._check_scalar(node)
        return node

    def construct_scalar(self, node: Any) -> Any:
        return NO_VALUE if node.tag == NULL_TAG else node.value

    def construct_sequence(self, node: Any, deep: bool = False) -> list[Any]:
        values = super().construct_sequence(node, deep)
        return [
            NULL_ITEM if value is NO_VALUE and item.value else value
            for item, value in zip(node.value, values, strict=True)
        ]

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        """Builds the dict for a YAML mapping. If several mappings merged with `<<` share a key, the first wins.

        PyYAML's own rule for this differs between its releases.
        """
        inherited: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key, value_node in node.value:
            value = self.construct_object(value_node)
            if key.tag == _MERGE_TAG:
                for source in value if isinstance(value, list) else [value]:
                    inherited = source | inherited
            else:
                written[self.construct_scalar(key)] = value
        return inherited | written

    def _check_scalar(self, node: yaml.Node) -> None:
        self._measure(node, [])
        if re.search("[\0\ud800-\udfff]", node.value):
            self._note(node, "An escape here stands for no character that can be used.")
        comment = _ISSUE_NUMBER.match(self._text, node.end_mark.index)
        if comment and _is_unquoted(node):
            message = f"`{comment[1]}` is read as a comment. Put the value in quotes."
            self.problems.append(Problem(node.end_mark.line + 1, message))
        if node.tag.startswith("!") or self._text.startswith("!", node.start_mark.index):
            self._note(node, TAG_ADVICE)

    def _check_sequence(self, node: yaml.SequenceNode) -> None:
        self._measure(node, node.value)
        if node.flow_style:
            self._check_for_split_numbers(node)

    def _check_mapping(self, node: yaml.MappingNode) -> None:
        self._measure(node, [child for pair in node.value for child in pair])
        if node.flow_style:
            self._check_for_split_values(node)
        names = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._note(key, "Put text that starts with a brace or a bracket in quotes.")
            elif key.tag == _MERGE_TAG:
                sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
                if not all(isinstance(source, yaml.MappingNode) for source in sources):
                    self._note(key, "`<<` takes a set of keys.")
            elif (name := self.construct_scalar(key)) in names:
                self._note(key, f"`{one_line(name)[:60]}` is given twice. For several values, write a list.")
            else:
                names.add(name)

    def _check_for_split_values(self, node: yaml.MappingNode) -> None:
        """Adds to `problems` if an unquoted value in a `{...}` mapping has a comma in it, as in `{limit: 1,000}`.

        YAML would read the text after the comma as a new key.
        """
        for (_, value), (next_key, next_value) in pairwise(node.value):
            next_key_has_colon = ":" in self._text[next_key.end_mark.index : next_value.end_mark.index]
            if next_key_has_colon or not _is_unquoted(value) or value.tag == NULL_TAG:
                continue
            typed = self._text_between(value, next_key)
            is_number = _NUMBER_WITH_COMMA.fullmatch(typed)
            advice = NUMBER_ADVICE if is_number else "Put text in quotes, and a list in brackets."
            self._note(value, f"The comma in `{one_line(typed)[:60]}` ends the value. {advice}")
            return

    def _check_for_split_numbers(self, node: yaml.SequenceNode) -> None:
        """Notes a problem if a comma splits a number such as `1,000` into two items of a `[...]` list.

        The items are taken for one number if a zero follows the comma, or if other commas in the list are followed by
        spaces.
        """
        neighbours = [(item, self._text_between(item, next_item)) for item, next_item in pairwise(node.value)]
        has_spaced_commas = any(", " in typed for _, typed in neighbours)
        for item, typed in neighbours:
            if _NUMBER_WITH_COMMA.fullmatch(typed) and (has_spaced_commas or re.search(r",0\d", typed)):
                self._note(item, f"The comma in `{typed[:60]}` makes it two values. {NUMBER_ADVICE}")
                return

    def _measure(self, node: yaml.Node, children: list[yaml.Node]) -> None:
        """Records a YAML node's size and depth with aliases expanded, and adds to `problems` if either is too great."""
        extents = [self._extents.get(child, _ENDLESS) for child in children]
        nodes = 1 + sum(extent.nodes for extent in extents)
        depth = max((extent.depth + 1 for extent in extents), default=0)
        if nodes > _MAX_NODES or depth > _MAX_DEPTH:
            self._note(node, "With its aliases written out, the file is too large or too deep.")
            # One note is enough, so the nodes around this one count it as a single value.
            nodes, depth = 1, 0
        self._extents[node] = _Extent(nodes, depth)

    def _text_between(self, first: yaml.Node, last: yaml.Node) -> str:
        return self._text[first.start_mark.index : last.end_mark.index]

    def _note(self, node: yaml.Node, message: str) -> None:
        self.problems.append(Problem(line_of(node), message))


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style
