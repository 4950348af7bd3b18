"""Makes other right fixes out of the upstream one, by renaming its new names and rewording its new messages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.tasks.source_code import declarations
from benchmarks.tasks.source_code.changed_files import ChangedFile, Edit
from sandboxes.recipes import syntax_trees
from sandboxes.recipes.syntax_trees import ancestors, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# The new content of each file that a variant changes, by its path.
Contents = Mapping[str, bytes]

_STRINGS = {"string", "template_string", "string_literal", "interpreted_string_literal", "raw_string_literal"}
_MAX_MESSAGE_LENGTH = 300
# The parts of a string that are not its wording: placeholders and escapes.
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+# 0-9.*\[\]]{0,20}[a-zA-Z]|\\(?:u\w{4}|x\w\w|.)|\$\w+")
_PLACEHOLDER_OR_WORD = re.compile(rf"{_PLACEHOLDER.pattern}|(?P<word>[^\W\d_]{{2,}})")
_QUOTES = re.compile(r"""^[a-zA-Z]{0,2}#*["'`]+|["'`]+#*$""")
# Code that shows a string to a person.
_SHOWS_MESSAGE = re.compile(r"(?i)raise|throw|err|exception|warn|panic|fail|print|write|echo|message|msg")


class NewName(NamedTuple):
    """A name that a fix declares, and that none of its files had before."""

    name: str
    path: str
    is_private: bool


class NewMessage(NamedTuple):
    """A string of several words that a fix adds."""

    # Its text, with each placeholder as {}.
    text: str
    file: ChangedFile
    node: Node

    def quoted_phrases(self, test_text: str) -> list[str]:
        """Returns the runs of the message's words that tests seem to expect.

        A single word counts only if no longer run does, the message is shown to people, and the word is in quotes.
        """
        phrases = [phrase for piece in self.text.split("{}") for phrase in _shared_phrases(piece, test_text)]
        if longer := [phrase for phrase in phrases if " " in phrase]:
            return longer
        if not any(_SHOWS_MESSAGE.search(text_of(above)[:60]) for above in islice(ancestors(self.node), 4)):
            return []
        words = (word for word in phrases if len(word) > 3)
        return [word for word in words if re.search(rf"""["'`/]{re.escape(word)}["'`/]""", test_text)]


def find_new_names(files: Sequence[ChangedFile]) -> list[NewName]:
    old_words = {word for file in files for word in re.findall(r"\w+", file.before.decode(errors="replace"))}
    found: dict[str, NewName] = {}
    for file in files:
        for name, _, is_private in declarations.find_declarations(file):
            # A public method often has the name of a private field.
            if name not in old_words and (name not in found or found[name].is_private):
                found[name] = NewName(name, file.path, is_private)
    return list(found.values())


def renamed(files: Sequence[ChangedFile], name: str) -> Contents:
    """Returns the fix's files with another name in place of this one, in code and where it is a whole string."""
    other = f"{name}_OTHER" if name.isupper() else f"{name}Other"
    contents = {}
    for file in files:
        if not syntax_trees.can_parse(file.path):
            continue
        leaves = (node for node in syntax_trees.walk(syntax_trees.parse(file.path, file.after)) if not node.child_count)
        if edits := [Edit(leaf.start_byte, leaf.end_byte, other.encode()) for leaf in leaves if text_of(leaf) == name]:
            contents[file.path] = file.edited(edits)
    return contents


def find_new_messages(files: Sequence[ChangedFile]) -> Iterator[NewMessage]:
    old_text = "\n".join(file.before.decode(errors="replace") for file in files)
    for file in files:
        for node in file.new_nodes():
            is_docstring = bool(node.parent and node.parent.type == "expression_statement")
            if node.type not in _STRINGS or is_docstring or "use strict" in text_of(node):
                continue
            written = _QUOTES.sub("", text_of(node))
            text = without_placeholders(written)
            is_prose = re.search(r"[A-Za-z]{2}[,:.]? (?:\S*\{\}\S* )?[A-Za-z]{2}", text)
            if is_prose and len(text) <= _MAX_MESSAGE_LENGTH and "\n" not in text and written not in old_text:
                yield NewMessage(text, file, node)


def reworded(message: NewMessage) -> Contents:
    """Returns the message's file with each word of the message changed, and its placeholders kept."""
    source = text_of(message.node)
    opening = _QUOTES.match(source)
    start = opening.end() if opening else 0
    other = source[:start] + other_words(source[start:])
    edit = Edit(message.node.start_byte, message.node.end_byte, other.encode())
    return {message.file.path: message.file.edited([edit])}


def without_placeholders(written: str) -> str:
    """Returns a message as it is written in code, with {} for each of its placeholders."""
    return _PLACEHOLDER.sub("{}", re.sub(r"""\\(["'])""", r"\1", written)).strip()


def other_words(written: str) -> str:
    """Returns a message as it is written in code, with each word changed and its placeholders kept."""

    def change(match: re.Match[str]) -> str:
        return f"{match[0][0]}z{match[0][1:]}" if match["word"] else match[0]

    return _PLACEHOLDER_OR_WORD.sub(change, written)


def _shared_phrases(piece: str, test_text: str) -> Iterator[str]:
    """Yields the longest runs of a text's words that the tests have too, from left to right."""
    matches = list(re.finditer(r"[A-Za-z]+", piece))
    start = 0
    while start < len(matches):
        phrase = ""
        end = start
        while end < len(matches) and (longer := piece[matches[start].start() : matches[end].end()]) in test_text:
            phrase = longer
            end += 1
        if phrase:
            yield phrase
        start = max(end, start + 1)
