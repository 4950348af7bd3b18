"""Finds the simple commands of a shell script, with their positions in its text. Nothing is run or expanded."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""
    (?P<space>[ \t]+|\\\n|\#[^\n]*)
    |(?P<document>(?<!<)<<(?!<)-?[ \t]*["'\\]?(?P<marker>\w+)["']?)
    |(?P<redirection>(?:\d?|&)[<>]+&?[ \t]*[^\s;&|()]*)
    |(?P<operator>&&|\|\||[\n;&|()])
    |(?P<word>(?:[^\s;&|()<>'"\\]|\\[^\n]|'[^']*+'|"(?:[^"\\]|\\.)*+")++)
    |(?P<unclosed>['"])
    |.
    """,
    re.VERBOSE | re.DOTALL,
)
# These may stand before a command's name, and are not part of it.
_BEFORE_NAME = re.compile(r"if|then|elif|else|while|until|do|!|\{|time|exec|\w+=.*", re.DOTALL)


@dataclass(frozen=True)
class Word:
    """A word of a command, and its position in the script."""

    # Without its quotes.
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class SimpleCommand:
    """A program's name and its arguments, with no redirections or variable assignments."""

    words: tuple[Word, ...]
    # The operator after it, such as "|" or a line's end.
    operator: str

    @property
    def argv(self) -> list[str]:
        return [word.text for word in self.words]


def parse_commands(script: str) -> Iterator[SimpleCommand]:
    """Yields the script's commands, without their redirections. Comments and here-documents are skipped."""
    words: list[Word] = []
    here_document_markers: list[str] = []
    script += "\n"
    position = 0
    while (token := _TOKEN.match(script, position)) and not token["unclosed"]:
        position = token.end()
        if token["document"]:
            here_document_markers.append(token["marker"])
        elif token["word"] and (words or not _BEFORE_NAME.fullmatch(token["word"])):
            words.append(Word("".join(shlex.split(token["word"])), token.start(), position))
        elif token["operator"]:
            if words:
                yield SimpleCommand(tuple(words), token["operator"])
            words = []
            while here_document_markers and token["operator"] == "\n":
                end = re.compile(rf"(?m)^\t*{here_document_markers.pop(0)}$").search(script, position)
                position = end.end() if end else len(script)
