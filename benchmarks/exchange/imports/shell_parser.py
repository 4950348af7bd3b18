"""Finding the simple commands of a shell script, with their places in its text. Nothing is run or expanded."""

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
    # Without its quotes.
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[Word, ...]
    # The operator after it, such as "|" or a line's end.
    ending: str

    @property
    def argv(self) -> list[str]:
        return [word.text for word in self.words]


def commands(script: str) -> Iterator[SimpleCommand]:
    """Yields the script's commands, without their redirections. Comments and here-documents are passed over."""
    words: list[Word] = []
    markers: list[str] = []
    at, script = 0, f"{script}\n"
    while (token := _TOKEN.match(script, at)) and not token["unclosed"]:
        at = token.end()
        if token["document"]:
            markers.append(token["marker"])
        elif token["word"] and (words or not _BEFORE_NAME.fullmatch(token["word"])):
            words.append(Word("".join(shlex.split(token["word"])), token.start(), at))
        elif token["operator"]:
            if words:
                yield SimpleCommand(tuple(words), token["operator"])
            words = []
            while markers and token["operator"] == "\n":
                end = re.compile(rf"(?m)^\t*{markers.pop(0)}$").search(script, at)
                at = end.end() if end else len(script)
